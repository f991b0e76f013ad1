"""The HTML report, in Chromium. Opening a page checks for console errors and network requests."""
import json
import random
import re

import pytest
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

import written_traces as written
from browser import chromium
from export_readers import long_run
from written_traces import MS, S
from stored_campaigns import A, B, store

HOSTILE = '</script><img src=x onerror="window.hacked=1"><!-- é'


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(metrihost, browser):
    def show(*arguments, scheme="light"):
        metrihost("report", "run", "--html", "page.html", *arguments)
        browser.open(metrihost.folder / "page.html", scheme)
        return browser
    yield show
    assert browser.errors() == []


def data_of(path):
    return json.loads(re.search('id="data">(.*?)</script>', path.read_text(), re.S)[1])


def write_run(metrihost, **facts):
    with written.run(metrihost.folder / "run", seconds=4, **facts) as run:
        run.energy(written.ramp(50 * 10**6, seconds=4))
        run.series("page-faults", written.ramp(2000, seconds=4), notes={"estimate": "multiplexed"})
        run.series("rss", [(0, 2**20), (4 * S, 2**20)], unit="B", mode="ABSOLUTE_POINT")
        for tid in (101, 102):
            thread = run.thread(tid)
            thread.series("task-clock", written.ramp(S // 2, seconds=4), unit="s", exponent=-9)
            thread.series("page-faults", written.ramp(1000, seconds=4))
        thread.calls(("main", 0, 4 * S, ("solve", S, 3 * S)))


def axes(page):
    """The labels of each chart's time axis, in seconds."""
    return page.run("""return [...document.querySelectorAll('.plot')].map(plot =>
        [...plot.querySelectorAll('.dygraph-axis-label-x')].map(x => parseFloat(x.textContent)))""")


def titles(page):
    return [" ".join(title.text.split()) for title in page.all(".chart-title")]


def test_a_run_has_its_figures_first_and_counters_as_rates(metrihost, show):
    write_run(metrihost, problem=[{"severity": "loss", "source": "meter", "text": "it crashed"}])
    page = show()
    assert "Energy 200 J Mean power 50 W" in page.text("#headline")
    assert "meter: it crashed" in page.text("#problems")
    assert page.one("#problems").location["y"] < page.one("#timeline").location["y"]
    assert {"power W total mean 50 W", "page-faults k/s estimate mean 2 k/s", "rss MiB mean 1 MiB",
            "regions worker102 (102)"} <= set(titles(page))
    assert "solve 1 2 s" in page.text("#regions") and "worker101" in page.text("#threads")
    assert "hostname alpha" in page.text("#machine-and-recording")


def test_zoom_is_linked_and_can_be_undone(metrihost, show):
    write_run(metrihost)
    page = show()
    whole, plot = axes(page), page.one(".plot")
    assert len(whole) == 5 and whole[0][0] == 0 and whole[0][-1] >= 3.5

    def drag(mouse):
        mouse.move_to_element(plot).click_and_hold().move_by_offset(100, 0).move_by_offset(100, 0)
        return mouse.release()
    drag(page.mouse()).perform()
    zoomed = axes(page)
    assert all(axis == zoomed[0] for axis in zoomed) and 1.8 < zoomed[0][0] < zoomed[0][-1] < 2.8
    drag(page.mouse().key_down(Keys.SHIFT)).key_up(Keys.SHIFT).perform()
    panned = axes(page)
    assert all(axis == panned[0] for axis in panned) and panned[0][0] < zoomed[0][0]
    page.mouse().double_click(plot).perform()
    assert axes(page) == whole

    page.mouse().move_to_element_with_offset(page.one(".lanes"), 0, 8).click().perform()
    assert all(1 <= axis[0] < axis[-1] <= 3 for axis in axes(page))
    page.one("#reset-zoom").click()
    assert axes(page) == whole


def test_the_cursor_reads_every_chart_and_threads_have_a_choice(metrihost, show):
    write_run(metrihost)
    page = show()
    Select(page.one("#thread-chart select")).select_by_visible_text("page-faults")
    page.mouse().move_to_element(page.one(".plot")).perform()
    assert {"power W total 50 W", "page-faults k/s estimate 2 k/s"} <= set(titles(page))
    assert page.text("#thread-chart .legend").count("1 k/s") == 2


def test_a_sliver_of_an_interval_shows_no_peak(metrihost):
    with written.run(metrihost.folder / "run", 1.001) as run:
        run.series("lagging", [*written.ramp(1000), (1001 * MS, 1012)])
    metrihost("report", "run", "--html", "page.html")
    runs, = data_of(metrihost.folder / "page.html")["timelines"]
    assert max(value for _, *values in runs for value in values) == pytest.approx(2000)


def test_light_and_dark(metrihost, show):
    write_run(metrihost)
    page = show(scheme="dark")
    background = "return getComputedStyle(document.body).backgroundColor"
    assert page.run(background) == "rgb(20, 23, 28)"
    page.one("#theme").click()
    assert page.run(background) == "rgb(255, 255, 255)"


def test_a_window(metrihost, show):
    write_run(metrihost)
    page = show("--from", "2s", "--to", "3s")
    assert "Energy 50 J" in page.text("#headline") and "from 2 s to 3 s" in page.text("header")
    assert all(2 <= axis[0] < axis[-1] <= 3 for axis in axes(page))


def test_invalid_energy_shows_no_figure(metrihost, show):
    with written.run(metrihost.folder / "run") as run:
        run.energy(written.ramp(777 * 10**6), invalid="the counter was reset")
    page = show()
    assert "invalid the counter was reset" in page.text("#headline")
    assert "777" not in page.text("main") and not page.all(".plot")


def test_names_stay_text(metrihost, show):
    with written.run(metrihost.folder / "run", host=HOSTILE, argument=[HOSTILE], problem=[
            {"severity": "warning", "source": HOSTILE, "text": HOSTILE}]) as run:
        thread = run.thread(101, name=HOSTILE)
        for name in (HOSTILE, "__proto__", "constructor"):
            thread.series(name, written.ramp(1000), unit=name, notes={"estimate": HOSTILE})
        thread.calls((HOSTILE, 0, S))
    page = show()
    page.mouse().move_to_element(page.one(".plot")).perform()
    for selector in ("h1", "#problems", "#timeline", "#regions", "#metrics", "#threads"):
        assert HOSTILE in page.text(selector)
    assert page.run("return window.hacked") is None and not page.all("img")


def test_a_real_run_of_no_length(metrihost, show):
    metrihost.record("--", "true")
    assert "Exit status 0" in show().text("#headline")


def test_a_peak_of_one_sample_survives(metrihost, show):
    with written.run(metrihost.folder / "run", seconds=20) as run:
        run.series("load", [(i * MS, 900 if i == 12345 else 1) for i in range(20001)],
                   mode="ABSOLUTE_LAST")
    top_labels = show().run("""return [...document.querySelectorAll('.dygraph-axis-label-y')]
        .map(label => parseFloat(label.textContent.replace(',', '')))""")
    assert max(top_labels) >= 500
    timeline, = data_of(metrihost.folder / "page.html")["timelines"]
    assert max(max(bucket[1:]) for bucket in timeline) == 900


def test_many_samples_threads_and_calls_make_a_small_page(metrihost, show):
    long_run(metrihost, 1000, threads=400, calls=1000)
    page = show()
    assert (metrihost.folder / "page.html").stat().st_size < 5e6
    assert "of 400 threads" in page.text("#threads") and "of 400 threads" in page.text("#timeline")


def test_a_job_of_a_thousand_nodes(metrihost, show):
    with written.archive(metrihost.folder / "run") as archive:
        for node in range(1000):
            run = archive.run(host=f"n{node}", job__part="rank", job__rank=node, job__ranks=1000)
            run.energy([(0, 0), (S, (100 + (node == 617)) * 10**6)])
    page = show()
    assert "1,000 ranks on 1,000 nodes" in page.text("header")
    assert "100 kJ" in page.text("#headline")
    assert page.run("return document.querySelectorAll('circle.node').length") == 1000
    assert page.text("#nodes tbody tr").startswith("n617") and len(page.all("#nodes tr")) < 20
    page.one("#nodes input").send_keys("n123")
    assert page.text("#nodes tbody") == "n123 1 100 J 100 W"


def test_a_campaign_has_every_run_and_its_intervals(metrihost, show):
    store(metrihost, {"A": A, HOSTILE: B})
    page = show()
    assert "9.6% less energy" in page.text("#verdicts") and not page.all("img")
    assert len(page.all("#figure-results .run")) == len(page.all("#figure-order .run")) == 10
    assert len(page.all("#figure-results .interval")) == 3
    assert "0.904 [0.895, 0.912]" in page.text("#figure-results")
    assert "100.0 ± 2.0 J" in page.text("#means-and-ratios")
    Select(page.one("#results select")).select_by_visible_text("time")
    assert "time (s)" in page.text("#figure-results")


@pytest.mark.parametrize("joules, kept", [
    ({"A": A, "B": B[:4] + [None]}, 9), ({"A": [100], "B": [None]}, 1), ({"A": [None]}, 0)])
def test_failed_runs_are_listed_and_not_drawn(metrihost, show, joules, kept):
    store(metrihost, joules)
    page = show()
    assert len(page.all("#figure-results .run")) == kept
    assert "exit status 3" in page.text("#runs-left-out")
    assert not re.search("NaN|undefined|null|Infinity", page.text("main"))


def test_a_campaign_of_ten_thousand_runs(metrihost, show):
    draw = random.Random(1)
    store(metrihost, {f"c{i}": [draw.gauss(100, 2) for _ in range(500)] for i in range(20)})
    assert show().run("return document.querySelectorAll('#figure-order .run').length") == 10000
    assert (metrihost.folder / "page.html").stat().st_size < 5e6


def test_the_page_replaces_no_part_of_its_input(metrihost):
    write_run(metrihost)
    assert "part of the input" in metrihost("report", "run", "--html", "run/traces.def",
                                            status=1).stderr
    assert "@license" in metrihost("report", "run", "--html", "-").stdout


def test_a_job_s_peak_and_first_failure(metrihost, show):
    with written.archive(metrihost.folder / "run") as archive:
        for rank, signal in enumerate([15, 9]):
            run = archive.run(2 - rank, job__rank=rank, exit_status=128 + signal, signal=signal)
            run.series("held", [(0, 0), (S, (rank + 1) * 2**20)], mode="ABSOLUTE_POINT", unit="B",
                       notes={"peak": True})
    page = show()
    assert "signal 9 in rank 1, at 1 s" in page.text("#headline")
    assert "peak 2 MiB" in page.text("#timeline")
