"""The dashboard's server, as `pevo dashboard` starts it."""

import json

import httpx
from support.server import free_port, wait_until


def serve(project):
    project.spawn("dashboard", "--port", free_port(), "--json")
    said = wait_until(lambda: "}" in (text := (project.outside / "output").read_text()) and text)
    return json.loads(said)["url"]


def test_only_its_own_page_with_the_token_is_served(offline):
    origin, _, token = serve(offline).partition("/?token=")
    where, ours = {"repo": str(offline.root), "study": "default"}, {"Authorization": f"Bearer {token}"}
    before = (offline.root / "pevo.toml").read_text()

    def change(headers, search=None, **query):
        body = {"search": search or {"parallel": 9}}
        return httpx.post(
            f"{origin}/api/settings", params=where | query, json=body, headers=headers, timeout=60
        )

    assert httpx.get(origin, timeout=60).status_code == 401
    policy = httpx.get(origin, headers=ours, timeout=60).headers["Content-Security-Policy"]
    assert "script-src 'nonce-" in policy and "unsafe" not in policy and "frame-ancestors 'none'" in policy
    assert [change(headers).status_code for headers in ({}, {"Authorization": "Bearer wrong"})] == [401, 401]
    assert change(ours | {"Origin": "http://foreign.test"}).status_code == 403
    assert change(ours | {"Host": "foreign.test"}).status_code == 400
    assert "not served here" in change(ours, repo=str(offline.outside)).text
    assert "no study named" in change(ours, study="../other").text
    assert "does not set agent" in change(ours, {"agent": "command:true"}).text
    assert "cannot be 0" in change(ours, {"parallel": 0}).text
    assert "names no backend" in change(ours, {"backend": "cloud"}).text
    assert change(ours, {"backend": "x" * 200_000}).status_code == 413
    assert (offline.root / "pevo.toml").read_text() == before
    assert change(ours | {"Origin": origin}).status_code == 200
    assert "is in use" in offline.refused("dashboard", "--port", origin.rpartition(":")[2])
