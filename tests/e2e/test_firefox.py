"""The dashboard and the HTML report in a real Firefox."""

import pytest
from support import firefox
from support.browser import SCRIPT, Dashboard
from support.held import hold, stored
from support.pages import judged, quick
from support.project import cost
from support.server import wait_until

from prefect_evo.profiling.hot_spots import Profile
from prefect_evo.report.profiles import profile_file

ESCAPE = "\ue00c"


@pytest.fixture
def served(bare):
    yield (dashboard := Dashboard(None, bare.root))
    dashboard.stop()


def test_both_pages_are_drawn_and_the_dashboard_takes_keys_and_clicks(bare, served):
    quick(bare)
    for score in (90, 70, 95):
        judged(bare, cost(score), SCRIPT)
    hold(bare, 2)
    with stored(bare) as study:
        profile_file(study, "baseline").write_text(Profile(stacks={"main;parse": 1}).model_dump_json())
    bare.ok("report", "-o", report := bare.outside / "report.html")
    with firefox.launched(bare.outside / "firefox") as page:
        for url in (report.as_uri(), served.url()):
            page.visit(url)
            page.expect("h2", "exp-0001 is better than the baseline")
            page.expect(".d2h-ins", "COST = 90")
            page.expect("[data-offer]", SCRIPT)
            page.expect(".wins circle")
            page.expect(".d3-flame-graph-label", "parse")
            assert not page.evaluate("window.owned")
        page.evaluate("scrollTo(0, 500)")
        page.reload()
        wait_until(lambda: page.evaluate("Math.round(scrollY)") == 500)

        page.click("[data-offer] .head > button")
        page.click("#drawer .composer button")
        page.expect(".decision h2", "exp-0002 is better than the baseline")
        page.press(ESCAPE)
        page.press("/")
        page.expect("#tree circle.kept")
        page.evaluate("document.querySelector('#list select').focus()")
        page.press("b")
        page.expect("#drawer .heading", "exp-0002")
        assert page.evaluate("document.querySelector('#list select').value") == ""
        assert page.trouble == []
