"""A stand-in for `gh`. GitHub's side is `$OUT/requests.json`, a list of pull requests."""

import itertools
import json
import os
import re
import sys
from datetime import UTC, datetime
from pathlib import Path

RIGHTS = {"owner": "admin", "colleague": "write", "member": "read"}
LISTS = {"issues/comments": "comments", "pulls/reviews": "reviews", "pulls/comments": "inline"}


def listed(requests, flags):
    fields = {"headRefName": "head", "baseRefName": "base"}
    for one in requests:
        is_found = one["head"].startswith(flags.get("search", "head:").removeprefix("head:"))
        has_state = flags["state"] in ("all", one["state"].lower())
        if is_found and has_state and flags.get("head", one["head"]) == one["head"]:
            yield {key: one[fields.get(key, key)] for key in flags["json"].split(",")}


def create(requests, flags):
    assert not list(listed(requests, flags | {"state": "open", "json": "url"})), "it has a pull request"
    url = f"http://127.0.0.1/me/lib/pull/{len(requests) + 1}"
    requests.append(
        flags
        | {"url": url, "body": Path(flags["body-file"]).read_text(), "state": "OPEN"}
        | {"isCrossRepository": False, "headRepositoryOwner": {"login": "me"}}
        | {"createdAt": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}
        | {"comments": [], "reviews": [], "inline": [], "checks": {}}
    )
    return url


def api(requests, path, words):
    path = path.removeprefix("repos/me/lib/").partition("?")[0]
    fields = dict(value.split("=", 1) for flag, value in itertools.pairwise(words) if flag == "-f")
    if found := re.fullmatch(r"pulls/(\d+)", path):
        assert "PATCH" in words
        if "-F" in words:
            fields["body"] = Path(words[words.index("-F") + 1].removeprefix("body=@")).read_text()
        return requests[int(found[1]) - 1].update(fields)
    if found := re.fullmatch(r"(\w+)/(\d+)/(comments|reviews)", path):
        items = requests[int(found[2]) - 1][LISTS[f"{found[1]}/{found[3]}"]]
        if "POST" in words:  # As with a personal token.
            items.append({"id": 900 + len(items), "user": {"login": "owner"}, "body": fields["body"]})
        return items
    if found := re.fullmatch(r"collaborators/(.+)/permission", path):
        return (
            {"permission": RIGHTS[found[1]]} if found[1] in RIGHTS else sys.exit("gh: Not Found (HTTP 404)")
        )
    if found := re.fullmatch(r"commits/(\w+)/check-runs", path):
        return {"check_runs": [run for one in requests for run in one["checks"].get(found[1], ())]}
    if re.fullmatch(r"commits/\w+/status", path):
        return {"statuses": []}
    assert re.fullmatch(r"actions/jobs/\d+/logs", path), path
    return "THE-LOG-OF-THE-JOB"


def main(words):
    assert os.environ["GH_TOKEN"] == "dummy-token"
    file = Path(os.environ["OUT"], "requests.json")
    requests = json.loads(file.read_text()) if file.exists() else []
    flags = dict(word[2:].split("=", 1) for word in words if word.startswith("--") and "=" in word)
    if words[0] == "api":
        assert flags["hostname"] == "127.0.0.1"
        print(json.dumps(api(requests, words[1], words)))
    elif words[1] == "list":
        print(json.dumps(list(listed(requests, flags))))
    else:
        assert words[1] == "create"
        print(create(requests, flags))
    if requests:
        file.write_text(json.dumps(requests))


if __name__ == "__main__":
    main(sys.argv[1:])
