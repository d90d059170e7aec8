"""report.html in a real browser."""

import json

import pytest
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.keys import Keys

from support.browser import Browser
from support.harness import COORD, Project, wait_until
from support.journal_edits import edited_journal, events
from support.repository import Repository

MARKUP = "</script><script>window.ran=1</script><img src=x onerror=window.ran=1><!--<script>"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.driver.quit()


@pytest.fixture
def browser(chromium):
    yield chromium
    chromium.check_quiet()


@pytest.fixture(scope="module")
def red(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("red")) as project:
        project.write(
            {
                "test_io.py": """
                    import pytest
                    def test_read(): assert "left" == "right"
                    def test_write(): pass
                    @pytest.mark.skip(reason="no tape")
                    def test_rewind(): pass
                    """
            }
        )
        manifest = """
            suites:
              unit: {pytest: test_io.py}
              load:
                matrix: {n: [1, 2, 3]}
                run: 'echo "ImportError: libfoo.so.1 is missing"; false'
              shaky: {retry: 1, run: '[ $COORD_ATTEMPT = 2 ]'}
              ranks:
                launcher: per_rank
                nodes: 2
                gpus: 2
                run: 'echo "hello from $RANK"; [ $RANK != 2 ]'
            """
        return project.run(manifest, simulate="2x2")


def test_failures_come_first_by_cause_and_open_to_their_evidence(browser, red):
    browser.open(red.folder)
    assert "Failed" in browser.find("h1").text
    assert "5 failed shards, from 3 causes" in browser.texts("h2")[0]
    assert "libfoo.so.1" in browser.texts(".cause h3")[0]
    assert "3 shards" in browser.texts(".cause h3")[0]

    failures = {one.text.split("\n")[1]: one for one in browser.all(".failure > summary")}
    failures["unit/test_io.py"].send_keys(Keys.ENTER)
    assert "assert 'left' == 'right'" in browser.find(".failure[open] .case pre").text
    failures["ranks"].send_keys(Keys.ENTER)
    assert browser.texts(".ranks tbody tr")[0].split()[0] == "2"
    assert "failed first" in browser.texts(".ranks tbody tr")[0]
    assert "hello from 2" in browser.texts("pre")
    for link in browser.all(".files a"):
        assert (red.folder / link.get_dom_attribute("href")).is_file()


def test_the_overview_names_failed_flaky_and_known_cases_apart(browser, project):
    tests = """
        import os
        def test_old(): assert False, "bug 12"
        def test_race(): assert os.environ["COORD_ATTEMPT"] != "1"
        def test_key(): raise KeyError("k")
        def test_value(): raise ValueError("v")
        def test_mended(): pass
    """
    entries = [{"case": "*::test_old", "reason": MARKUP}, {"case": "*mended", "reason": "r"}]
    project.write({"test_a.py": tests, "known.yaml": json.dumps(entries)})
    manifest = "known_failures: known.yaml\nsuites: {s: {pytest: test_a.py, retry: {scope: case}}}"
    browser.open(project.run(manifest).folder)
    assert browser.texts(".cause h3 .name") == ["KeyError: 'k'", "ValueError: v"]
    assert browser.texts(".failure .reason") == ["test_a.py::test_key", "test_a.py::test_value"]
    sections = dict(text.split("\n", 1) for text in browser.texts("section"))
    assert "test_race" in sections["Flaky"]
    assert MARKUP in sections["Known failures"]
    assert sections["Entries of known_failures to review"] == "known.yaml:1: *mended passes again"
    assert browser.texts(".tally")[:2] == ["2 failed", "1 known"]


def test_search_and_filters_work_by_keyboard_and_live_in_the_address(browser, red):
    browser.open(red.folder)
    browser.press("/", "REWIND")
    assert browser.find(".found").text == "1 case in 1 shard"
    assert "no tape" in browser.find(".results").text
    browser.press(Keys.BACKSPACE * 6, "libfoo")
    assert browser.find(".found").text == "3 cases in 3 shards"
    browser.press(Keys.BACKSPACE * 6, Keys.TAB, Keys.TAB, Keys.ENTER)
    assert browser.find(".found").text == "5 cases in 5 shards"
    browser.find("select[name=suite]").send_keys("unit")
    browser.driver.refresh()
    assert browser.texts(".case .name") == ["test_io.py::test_read"]

    browser.find(".tally[href*=flaky]").click()
    wait_until(lambda: browser.all(".chip[data-outcome=flaky][aria-pressed=true]"), "it filters")
    assert browser.texts(".results a") == ["shaky"]


def test_the_timeline_leads_to_attempts_and_back(browser, red):
    browser.open(red.folder, "shard?id=shaky&attempt=2")
    browser.find(".attempt[open] a[href^='#timeline']").click()
    browser.shows("timeline")
    wait_until(lambda: "attempt 2" in "".join(browser.texts(".chosen")), "it is chosen")
    assert browser.find(".chosen a").text == "shaky"

    browser.open(red.folder, "timeline")
    seen = set()
    for _lane in range(4):
        browser.press(Keys.DOWN, Keys.LEFT * 9)
        for _bar in red.attempts:
            seen.add(browser.find(".chosen a").text)
            browser.press(Keys.RIGHT)
    assert seen >= red.shards.keys()
    chosen = browser.find(".chosen a").text
    browser.press("+", Keys.ENTER)
    browser.shows("shard")
    assert browser.find(".title .name").text == chosen

    browser.driver.back()
    browser.shows("timeline")
    wait_until(lambda: browser.texts(".chosen a") == [chosen], "the choice is back")
    canvas = browser.find("canvas")
    for x in range(-400, 550, 10):
        pointer = ActionChains(browser.driver, duration=0)
        pointer.move_to_element_with_offset(canvas, x, 38 - canvas.size["height"] // 2).perform()
        if pointed := browser.find("#tip").text:
            break
    ActionChains(browser.driver).click().perform()
    browser.shows("shard")
    assert browser.find(".title .name").text in pointed


def test_it_follows_the_systems_theme_until_it_is_switched(browser, red):
    def is_dark():
        return browser.find("html").value_of_css_property("color-scheme") == "dark"

    for scheme in ("dark", "light"):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        browser.open(red.folder, "timeline")
        assert is_dark() == (scheme == "dark")
        browser.find("#theme").click()
        assert is_dark() != (scheme == "dark")


def test_a_plot_shows_the_measured_against_the_ideal(browser, project):
    run = project.run(
        """
        suites:
          train:
            matrix: {n: [1, 2, 4]}
            env: {N: "${{ matrix.n }}"}
            run: echo rate $((N == 4 ? 200:N * 100))
            metrics:
              rate: {regex: 'rate (\\d+)', scaling: {over: n, ideal: linear, min_efficiency: 0.8}}
        """
    )
    browser.open(run.folder, "metrics")
    measured, ideal = (
        browser.find(f"polyline.{name}").get_attribute("points").split()
        for name in ("measured", "ideal")
    )
    assert [a == b for a, b in zip(measured, ideal, strict=True)] == [True, True, False]
    assert len(browser.all("circle.bad")) == 1
    assert "50%\nbelow 80%" in browser.find(".series table").text


def test_markup_stays_text_in_every_view(browser, project):
    project.write(
        {
            "test_x.py": f"""
                import pytest
                @pytest.mark.parametrize("text", [{MARKUP!r}])
                def test_x(text): raise ValueError(text)
                """
        }
    )
    markup = json.dumps(MARKUP)
    run = project.run(
        f"""
        suites:
          py: {{pytest: test_x.py}}
          m:
            matrix: {{n: [1, 2], text: [{markup}]}}
            run: [echo, rate 5, "${{{{ matrix.text }}}}"]
            metrics:
              rate: {{regex: 'rate (\\d)', unit: {markup}, scaling: {{over: n, ideal: flat}}}}
        """
    )
    browser.open(run.folder)
    assert f"ValueError: {MARKUP}" in browser.find(".case pre").text
    assert MARKUP in browser.find(".case .name").text
    for view in ("tests", "timeline", "gpus", "metrics"):
        browser.go(view)
        assert (len(browser.all("script")), browser.all("img")) == (2, [])
    assert f"5 {MARKUP}" in browser.find(".series table").text
    browser.find(".series table a").click()
    browser.shows("shard")
    assert browser.find("pre").text == f"rate 5 {MARKUP}"
    assert browser.driver.execute_script("return window.ran") is None


def test_a_run_that_broke_off_at_once_has_every_view(browser, project):
    run = project.run("suites: {s: {run: 'true'}}")
    with edited_journal(run.folder) as entries:
        del entries[1:]
    project.call(COORD, "report")
    browser.open(run.folder)
    assert "Broke off" in browser.find("h1").text
    for view in ("tests", "timeline", "gpus"):
        browser.go(view)


@pytest.mark.parametrize(("name_length", "is_whole"), [(40, True), (130, False)])
def test_100_000_cases_open_at_once_and_the_page_is_bounded(
    browser, project, name_length, is_whole
):
    run = project.run("suites: {s: {run: 'false', matrix: {n: [0, 1, 2, 3]}}}")
    with edited_journal(run.folder) as entries:
        for shard, event in enumerate(events(entries, "node_reported")):
            names = (f"case_{shard}_{n}_".ljust(name_length, "x") for n in range(25_000))
            cases = [{"id": name, "outcome": "passed", "time": 1234} for name in names]
            cases[-1] |= {"outcome": "failed", "message": "the needle"}
            event["report"]["ranks"][0]["account"]["cases"] = cases
    project.call(COORD, "report")
    assert (run.folder / "report.html").stat().st_size < 13 << 20

    browser.open(run.folder, "tests")
    # The processor's time, which a loaded machine doesn't stretch.
    browser.driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
    browser.driver.refresh()
    metrics = browser.driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    browser.driver.execute_cdp_cmd("Performance.disable", {})
    seconds = {one["name"]: one["value"] for one in metrics}["TaskDuration"]
    print(f"opened in {seconds} s")
    assert 0 < seconds < 2
    assert browser.texts(".tally") == ["4 failed", "99,996 passed"]
    assert (browser.all(".callout") == []) == is_whole
    browser.press("/", "needle")
    assert browser.find(".found").text == "4 cases in 4 shards"


def test_a_red_pull_request_and_the_history_of_its_base(browser, project):
    manifest = f"""
        suites:
          old: {{run: 'echo "KeyError: old"; test ! -e old'}}
          mine: {{run: 'echo "ValueError: mine"; test ! -e mine'}}
          train:
            matrix: {{n: [1, 2]}}
            run: echo speed $(expr $(cat speed) '*' ${{{{ matrix.n }}}})
            metrics:
              speed: {{regex: 'speed (\\d+)', unit: '{MARKUP[:38]}', scaling: {{over: n}}}}
    """
    repo = Repository(project, {"coord.yaml": manifest, "speed": "100", "CODEOWNERS": "* @team"})
    made = []
    for n in range(6):
        made.append(repo.commit({"speed": "80", "old": ""} if n == 3 else {}))
        repo.run()
    repo.git("checkout", "-qb", "pr")
    repo.commit({"mine": ""})
    browser.open(repo.run().folder)
    assert browser.texts(".cause > h3 > .badge") == ["new", "known"]
    assert f"first failed at {made[3][:10]}; owned by @team" in browser.texts(".cause > .note")[1]

    project.call(COORD, "history", "--html", "../history/report.html")
    browser.open(project.root.parent / "history")
    assert {"Red", "Scaling", "Metrics"} <= set(browser.texts("h2"))
    assert made[3][:10] in browser.find("tbody tr").text
    assert any(text.startswith("From 200") for text in browser.texts(".callout.bad"))
    assert browser.driver.execute_script("return window.ran") is None
