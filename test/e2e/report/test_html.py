"""The HTML report, in Chromium. Opening a page checks for console errors and network requests."""
import json
import random
import re
import shlex
import subprocess

import pytest
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

import written_traces as written
import machines
from browser import chromium
from export_readers import long_run
from stack_journals import Journal, functions, rank_journal
from written_traces import MS, S
from stored_campaigns import A, B, store

HOSTILE = '</script><img src=x onerror="window.hacked=1"><!-- é'
HOSTILE_FUNCTION = HOSTILE.replace("!", "")  # which a journal's stack takes for a module's end


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(metrihost, browser):
    def show(*arguments, scheme="light", width=1200):
        metrihost("report", "run", "--html", "page.html", *arguments)
        browser.open(metrihost.folder / "page.html", scheme, width)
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
    return page.run("""return [...document.querySelectorAll('.chart .plot')].map(plot =>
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
    whole, plot = axes(page), page.one(".chart .plot")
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

    page.mouse().move_to_element_with_offset(page.one("#lanes .plot"), 0, 0).click().perform()
    assert all(1 <= axis[0] < axis[-1] <= 3 for axis in axes(page))
    page.one("#clear-selection").click()
    assert axes(page) == whole


def test_the_cursor_reads_every_chart_and_threads_have_a_choice(metrihost, show):
    write_run(metrihost)
    page = show()
    Select(page.one("#thread-chart select")).select_by_visible_text("page-faults")
    page.mouse().move_to_element(page.one(".chart .plot")).perform()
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


def test_the_headline_has_the_peak_memory_that_no_sample_saw(metrihost, show):
    metrihost.record("-i", "10s", "--", metrihost.target("burden"), "touch=25600")
    headline = show().text("#headline")
    assert float(re.search(r"CPU time .* Peak memory (\S+) MiB", headline)[1]) == pytest.approx(
        100, rel=0.2)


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
    assert "of 400 threads" in page.text("#threads") and "400 threads" in page.text("#lanes")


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
    assert "Rank 1 failed first, with signal 9" in page.text("#ranks")
    assert "peak 2 MiB" in page.text("#timeline")


def write_phases(metrihost):
    """Process 7 prepares at 20 W for a second; then it solves, and process 8 writes, at 100 W."""
    journal = Journal(4)
    journal.busy(0, 1000, "main prepare")
    journal.busy(1000, 4000, ["main", "solve", HOSTILE_FUNCTION])
    journal.busy(3000, 4000, "main write", pid=8)
    journal.call("setup", 0, 500)
    journal.energy(lambda ms: 20 if ms < 1000 else 100)
    journal.counter("steps", "#", [(ms * MS, max(ms - 2000, 0) * 600.0 + ms)
                                   for ms in range(0, 4001, 10)])
    journal.recover(metrihost)


def shown_functions(page):
    """By name: the self and the inclusive seconds."""
    return {row["Function"]: (seconds(row["Self"]), seconds(row["Inclusive"]))
            for row in page.rows("#functions")}


def seconds(text):
    number, unit = text.split()
    return float(number) * {"s": 1, "ms": 1e-3}[unit]


def assert_functions(page, report, within=1e-3):
    assert shown_functions(page) == {
        name: pytest.approx((function["self_seconds"], function["seconds"]), abs=within)
        for name, function in functions(report).items()}


def test_a_span_of_time_has_the_figures_of_from_and_to(metrihost, show):
    write_phases(metrihost)
    page = show()
    page.drag(".chart .plot", 0.21, 0.63)
    window = page.text("#selection code").split()[1:]
    begin, end = (float(word[:-1]) for word in window[1::2])
    assert (begin, end) == pytest.approx((0.84, 2.52), abs=0.02)
    assert f"{begin} s to {end} s" in page.text("#selection")
    assert "resolved to 976.6 \u00b5s" in page.text("#selection")
    report = metrihost.report("run", *window)
    joules = float(re.search("Energy (.*?) J", page.text("#headline"))[1])
    assert joules == pytest.approx(report["energy"]["joules"], abs=0.2)
    total, = (row["Total"] for row in page.rows("#metrics") if row["Metric"] == "steps")
    exact, = (metric["total"] for metric in report["metrics"] if metric["name"] == "steps")
    assert float(total.replace(",", "")) == pytest.approx(exact, rel=1e-3)
    assert_functions(page, report, within=0.011)
    assert "No regions" in page.text("#regions")

    page.drag(".chart .plot", 0.8, 0.92)
    assert "steps k/s mean 601 k/s in view" in titles(page)
    page.point(".chart .plot", 0.5)
    assert float(page.text("#tip b").split()[0]) == pytest.approx(2.285, abs=0.02)


def test_the_flame_graph_in_time_and_joules_and_of_a_region(metrihost, show):
    write_phases(metrihost)
    page = show()
    assert_functions(page, metrihost.report())

    def share(name):
        return page.one(f".frame[title={name}]").size["width"] / page.one(".frames").size["width"]
    assert share("prepare") == pytest.approx(1 / 5, abs=0.005)
    Select(page.one("#functions select")).select_by_visible_text("energy")
    assert share("prepare") == pytest.approx(20 / 320, abs=0.005)
    page.one("#functions input").send_keys("SOLV")
    assert page.text("#flame-matched").startswith("Matched: 250 J")
    assert [frame.text for frame in page.all(".frame.match")] == ["solve"]
    page.one("#functions input").send_keys(Keys.BACKSPACE * 4)
    page.one(".frame[title=solve]").click()
    assert share("solve") == 1 and not page.all(".frame[title=prepare]")
    page.one(".frames").send_keys(Keys.DOWN)
    assert HOSTILE_FUNCTION in page.text("#flame-reading") and not page.all("img")

    page.one("#regions tbody button").click()
    assert "region setup, 0 s to 0.5 s" in page.text("#selection")
    assert "Time 500 ms" in page.text("#headline")
    assert_functions(page, metrihost.report("run", "--region", "setup"))


def test_a_build_s_slowest_step_can_be_selected(metrihost, show):
    spin = "i=0; while [ $i -lt 150000 ]; do i=$((i+1)); done"
    (metrihost.folder / "slow.sh").write_text(spin)
    metrihost.record("--", "sh", "-c", "sleep 0.1; sh slow.sh; true")
    report = metrihost.report()
    slowest = max(report["processes"], key=lambda process: process["cpu_seconds"] or 0)
    page = show()
    assert f"Slowest: sh ({slowest['pid']})" in page.text("#process-chart")
    middle = (slowest["start"] + slowest["end"]) / 2 / report["seconds"]
    page.point("#process-chart .plot", middle, y=27).click().perform()
    assert f"process sh ({slowest['pid']})" in page.text("#selection")
    cpu = re.search(r"CPU time (\S+ \S+)", page.text("#headline"))[1]
    assert seconds(cpu) == pytest.approx(slowest["cpu_seconds"], rel=1e-3)
    if report["functions"]:
        sampled = metrihost.report("run", "--pid", str(slowest["pid"]))["stacks"]["seconds"]
        assert seconds(page.text("#flame-reading").split(",")[0]) == pytest.approx(sampled, 1e-3)


def test_the_straggler_of_a_job_that_spins_in_a_barrier(metrihost, show):
    for rank in range(4):
        journal = rank_journal(1, rank, 4, role__cpu_time="cpu")
        journal.counter("cpu", "s", [(0, 0), (S, 1)])
        done = 1000 if rank == 2 else 200
        journal.busy(0, done, "main work")
        journal.busy(done, 1000, "main libmpi.so.40!MPI_Barrier")
        journal.recover(metrihost, f"run/rank-{rank}")
    page = show()
    assert "rank 2 computes longest" in page.text("#findings")
    assert page.one("#findings").location["y"] < page.one("#headline").location["y"]
    assert "Rank 2 is the straggler" in page.text("#ranks")
    assert re.match("rank 2 ?straggler", page.text("#ranks tbody"))
    page.point("#heat .plot", 0.7, y=45)
    assert float(re.search("rank 2: (.*) CPUs", page.text("#tip"))[1]) == pytest.approx(1, abs=0.15)
    page.point("#heat .plot", 0.7, y=27)
    assert "rank 1: 0 CPUs" in page.text("#tip")
    page.mouse().click().perform()
    assert "Selected: rank 1" in page.text("#selection")
    assert "In MPI 800 ms" in page.text("#headline")
    assert_functions(page, metrihost.report("run", "--rank", "1"))
    page.drag("#heat .plot", 0.01, 0.19)
    assert "straggler" not in page.text("#ranks")
    assert page.rows("#metrics")[0]["Metric"] == "cpu"


def test_without_stacks_regions_name_the_straggler_and_counters_make_the_heat_map(metrihost, show):
    with written.archive(metrihost.folder / "run") as archive:
        for rank in range(4):
            run = archive.run(job__part="rank", job__rank=rank, job__ranks=4, role__cpu_time="cpu")
            run.series("cpu", written.ramp(S, step=S // 4), unit="s", exponent=-9,
                       notes={"estimate": "a long remark " * 10})
            done = S if rank == 2 else S // 5
            run.thread(101).calls(("work", 0, done), ("barrier", done, S))
    page = show()
    assert "work takes longest in rank 2" in page.text("#ranks")
    page.point("#heat .plot", 0.5, y=9)
    assert "rank 0: 1 CPUs" in page.text("#tip")
    assert max(row.size["height"] for row in page.all("#metrics tr")) < 60


def test_long_lists_keep_the_longest_region_and_the_idlest_thread(metrihost, show):
    with written.run(metrihost.folder / "run") as run:
        for tid in range(1, 402):
            thread = run.thread(tid)
            thread.series("task-clock", [(0, 0), (S, (500 - tid) * MS)], unit="s", exponent=-9)
        thread.calls(*((f"tiny{i}", i * MS // 10, (i + 1) * MS // 10) for i in range(350)),
                     ("long", 40 * MS, S))
    page = show()
    assert page.rows("#regions")[0]["Region"] == "long"
    page.one("#threads .more").click()
    for _ in ("falling", "rising"):
        page.one("#threads th:last-child button").send_keys(Keys.ENTER)
    assert page.rows("#threads")[0]["Name"] == "worker401" and len(page.rows("#threads")) == 300


def test_the_cursor_names_the_region_at_a_spike(metrihost, show):
    deep = ("deep", 1000 * MS, 1020 * MS)
    for level in range(6):
        deep = (f"level{level}", 900 * MS, 1100 * MS, deep)
    with written.run(metrihost.folder / "run", seconds=4) as run:
        run.series("load", written.ramp(1000, seconds=4))
        run.thread(101).calls(deep)
        for shell in range(9):
            run.thread(200 + shell, pid=200 + shell).calls(
                (f"shell{shell}", (1200 + 100 * shell) * MS, (1290 + 100 * shell) * MS))
        run.thread(102).calls(*(("step", 3 * S + i * MS, 3 * S + (i + 1) * MS) for i in range(999)))
    page = show()
    for time, name in (1.01, "level0 / deep"), (2.05, "in shell8"), (3.5, "in step (call "):
        page.point(".chart .plot", time / 4)
        assert name in page.text("#tip")
    page.drag("#lanes .plot", 0.8, 0.9)
    step, = page.rows("#regions")
    assert seconds(step["Time"]) == pytest.approx(0.4, abs=0.01)
    page.point("#lanes .plot", 0.5, y=9).double_click().perform()
    assert "the whole run" in page.text("#selection")


def test_the_keyboard_zooms_and_reads_only_measured_values(metrihost, show):
    with written.run(metrihost.folder / "run", seconds=4) as run:
        run.series("level", [(i * 100 * MS, 100 + i % 2 * 100) for i in range(41)],
                   mode="ABSOLUTE_POINT")
        run.series("rare", [(0, 0), (4 * S, 13)])
    page = show()
    page.mouse().send_keys(Keys.TAB * 2, "+++").perform()
    assert "1.75 s to 2.25 s" in page.text("#selection")
    values = set()
    for _ in range(8):
        page.mouse().send_keys(Keys.RIGHT).perform()
        values.add(page.text("#tip div"))
    assert values == {"level: 100, read at 2 s", "level: 200, read at 2.1 s"}
    page.mouse().send_keys(Keys.ESCAPE).perform()
    assert "the whole run" in page.text("#selection")

    def y_labels():
        return page.run("""return [...document.querySelectorAll('.chart')].map(chart =>
            [...chart.querySelectorAll('.dygraph-axis-label-y')].map(y => y.textContent))""")
    before = y_labels()
    assert all(len(labels) > 1 for labels in before)
    page.point(".chart .plot", 0.5, y=10).click_and_hold().move_by_offset(0, 50).release().perform()
    assert y_labels() == before


def write_wide_tree(metrihost):
    call = ("innermost_exchange_of_halos", 0, S)
    for level in range(12):
        call = (f"solver_level_{level}", 0, S, call)
    with written.run(metrihost.folder / "run") as run:
        thread = run.thread(101)
        for i in range(8):
            thread.series(f"counter{i}", written.ramp(10**9, step=S // 4))
        thread.calls(call)


def test_print_has_the_curves_and_whole_tables(metrihost, show):
    write_wide_tree(metrihost)
    pdf = metrihost.folder / "page.pdf"
    pdf.write_bytes(show(scheme="dark").print_a4())
    text = subprocess.check_output(["pdftotext", "-layout", pdf, "-"], text=True)
    assert re.search("Region .*Calls .*counter7", text)
    header, pixels = subprocess.check_output(
        ["pdftoppm", "-r", "100", "-l", "1", pdf]).split(b"255\n", 1)
    assert sum(blue > red + 80 for red, blue in zip(pixels[::3], pixels[2::3])) > 1000


def test_a_narrow_window_breaks_no_name(metrihost, show):
    write_wide_tree(metrihost)
    page = show(width=480)
    assert max(row.size["height"] for row in page.all("#regions tbody tr")) < 40
    assert page.run("return document.documentElement.scrollWidth") == 480


def test_the_energy_of_a_simulated_machine(metrihost, show):
    machine = machines.server(metrihost, dram=False)
    burst = shlex.join(machine.consume({"package-0": 20, "package-1": 10}, seconds=0.2))
    report = metrihost.record("-e", "energy", "--", "sh", "-c", f"{burst}; sleep 0.3",
                              before=machine.before)
    page = show()
    assert "Energy 30 J" in page.text("#headline")
    assert re.search("power k?W total.*package-0.*package-1", titles(page)[0])
    page.drag(".chart .plot", 0, 1 - 0.15 / report["seconds"])
    assert "Selected" in page.text("#selection")
    joules = [float(row["Energy"].removesuffix(" J")) for row in page.rows("#energy")]
    assert joules == pytest.approx([20, 10], rel=0.02)


def test_calls_that_are_drawn_as_one_keep_their_time(metrihost, show):
    long_run(metrihost, 100, threads=2, calls=20000)
    page = show()
    assert data_of(metrihost.folder / "page.html")["lanes"]["slot_ns"] > 0
    page.drag("#lanes .plot", 0.3, 0.6)
    window = metrihost.report("run", *page.text("#selection code").split()[1:])
    assert {row["Region"]: seconds(row["Time"]) for row in page.rows("#regions")} == {
        region["path"][-1]: pytest.approx(region["seconds"], rel=0.01)
        for region in window["regions"]}


def test_call_paths_that_do_not_fit_stay_in_their_callers(metrihost, show):
    journal = Journal(40)
    journal.busy(0, 10000, "main solve")
    for i in range(3000):
        journal.sample((10000 + 10 * i) * MS, f"main {i}{'_long_name' * 30}")
    journal.recover(metrihost)
    page = show()
    assert shown_functions(page) == {"main": (0, 40), "solve": (10, 10), "[small calls]": (30, 30)}
