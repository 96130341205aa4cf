"""The dashboard, in a real Chromium."""

import contextlib
import json
import shutil

import httpx
import pytest
from large_study import grow
from playwright.sync_api import expect, sync_playwright
from support.project import cost
from support.server import free_port, wait_until

SCRIPT = "<script>window.owned = 1</script><img src=x onerror='window.owned = 1'>"
TASKS = (
    "import json, solution\nprint(json.dumps({'score': solution.COST, 'tasks': {'<b>a': solution.COST}}))\n"
)

expect.set_options(timeout=120_000)
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="it needs chromium")


def serve(project):
    project.spawn("dashboard", "--port", free_port(), "--json")
    said = wait_until(lambda: "}" in (text := (project.outside / "output").read_text()) and text)
    return json.loads(said)["url"]


@contextlib.contextmanager
def browsing(url, **options):
    """No console error and no request to another origin may happen inside."""
    with sync_playwright() as playwright:
        page, trouble = (
            playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(**options),
            [],
        )
        page.set_default_timeout(120_000)
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda sent: url.partition("/?")[0] in sent.url or trouble.append(sent.url))
        page.goto(url)
        yield page
        assert (trouble, page.evaluate("window.owned")) == ([], None)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


@needs_chromium
@pytest.mark.slow
def test_watching_and_steering_a_live_run(project, server, home):
    project.commit({"bench.py": TASKS})
    (project.outside / "idea").write_text(SCRIPT)
    wait = 'until [ -e "$OUT/go-$N" ]; do sleep 0.1; done'
    agent = 'command:cat > "$OUT/brief-$PEVO_EXPERIMENT-1"; N=${PEVO_EXPERIMENT#exp-000}'
    agent += f'; cat "$OUT/idea"; echo; {wait}'
    with browsing(serve(project)) as page:
        expect(page.get_by_text("There is no study here yet")).to_be_visible()
        project.init("--agent", f"{agent}; {cost('$((100 - 10 * N))')}")
        page.get_by_label("Parallel").fill("1")
        press(page, "Apply")
        wait_until(lambda: project.json("config", "get", "search.parallel") == 1)
        press(page, "Start")
        expect(page.locator("[data-id=exp-0001]")).to_contain_text(f"running–{SCRIPT}")  # noqa: RUF001

        page.get_by_label("Strategy").select_option("top-k")
        page.get_by_label("k", exact=True).fill("1")
        page.get_by_label("Backend").fill("manual:env")
        press(page, "Apply")
        page.get_by_label("Directive").fill(f"TRY-THIS {SCRIPT}")
        press(page, "Send directive")
        expect(page.locator("#directives")).to_contain_text("queued")
        press(page, "Pause")
        expect(page.locator("#activity")).to_have_text("Paused")
        (project.outside / "go-1").touch()
        expect(page.locator("#figures")).to_contain_text("10%")
        press(page, "Resume")
        expect(page.locator("#directives")).to_contain_text("delivered")
        press(page, "Stop")
        expect(page.locator("#activity")).to_have_text("Stopping")
        expect(page.locator("#sandboxes")).to_contain_text("manual:env")
        (project.outside / "go-2").touch()
        expect(page.locator("#activity")).to_have_text("Idle")
        flow_run = project.json("status")["run"]["flow_run"]
        wait_until(
            lambda: "select frontier by top-k" in [task["name"] for task in server.task_runs(flow_run)]
        )
        assert "TRY-THIS" in project.brief(2)

        page.locator("#tree circle.kept").last.click()
        expect(page.locator("#drawer .added")).to_have_text("+COST = 80")
        expect(page.locator("#drawer h2")).to_have_text(SCRIPT)
        assert page.get_by_role("link", name="Prefect run").get_attribute("href").endswith(flow_run)
        for tab, text in {
            "Measurements": "confirmation",
            "Gates": "1 test passed",
            "Logs": "agent.log",
        }.items():
            page.get_by_role("tab", name=tab).click()
            expect(page.get_by_role("tabpanel")).to_contain_text(text)
        page.get_by_role("tab", name="Notes").click()
        page.get_by_label("Annotation").fill("A REMARK")
        press(page, "Annotate")
        expect(page.locator("#drawer li")).to_have_text("A REMARK")
        page.get_by_role("tab", name="Prune").click()
        press(page, "Prune it")
        expect(page.locator("#drawer")).to_contain_text("Taken out")
        assert project.json("status")["best"]["id"] == "exp-0001"
        page.keyboard.press("Escape")

        expect(page.locator("#heat")).to_contain_text("<b>a")
        for name in ("baseline", "exp-0002"):
            page.get_by_label(f"Compare {name}").check()
        press(page, "Compare")
        expect(page.locator("#drawer")).to_contain_text("Score10080-20")
        page.keyboard.press("Escape")
        with page.expect_download() as download:
            press(page, "Report")
        assert "What each step gave" in download.value.path().read_text()


@needs_chromium
@pytest.mark.slow
def test_five_thousand_experiments_by_keyboard_in_a_narrow_dark_window(offline):
    offline.verdict(offline.new(cost(90))["id"])
    grow(offline.root, 5000)
    with browsing(serve(offline), viewport={"width": 380, "height": 700}, color_scheme="dark") as page:
        expect(page.locator("#figures")).to_contain_text("5,000")
        assert page.evaluate("document.documentElement.scrollWidth") == 380
        page.keyboard.press("/")
        page.keyboard.type("NUMBER 1234,")
        expect(page.locator("#list tr[data-id]")).to_have_count(1)
        page.keyboard.press("Tab")
        page.keyboard.press("Tab")
        page.keyboard.press("j")
        expect(page.locator("#drawer h2")).to_contain_text("Idea number 1234")
        page.keyboard.press("b")
        expect(page.locator("#drawer strong")).to_have_text(offline.json("status")["best"]["id"])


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
