"""A campaign's HTML page, in Chromium."""
import json
import re
import xml.etree.ElementTree

import pytest
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from browser import chromium
from stored_campaigns import store
from written_campaigns import write

HOSTILE = '</script><img src=x onerror="window.hacked=1"><!-- é'
SVG = "{http://www.w3.org/2000/svg}"
NOISE = [1, 1.02, 0.98, 1.01, 0.99]
# Joules and seconds. Only new at 4 and at 16 threads are beaten in neither.
SWEEP = {("old", "16"): (300, 3), ("old", "1"): (400, 16), ("old", "4"): (200, 5),
         ("new", "16"): (150, 2), ("new", "1"): (320, 12), ("new", "4"): (100, 4)}
A4_WITH_MARGINS = 680  # CSS pixels between margins of 15 mm


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(metrihost, browser):
    def show(scheme="light", width=1200):
        metrihost("report", "run", "--html", "page.html")
        browser.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False})
        browser.open(metrihost.folder / "page.html", scheme)
        assert not re.search("NaN|undefined|Infinity", browser.run(
            "return document.querySelector('main').innerHTML"))
        return browser
    yield show
    assert browser.errors() == []


def store_sweep(metrihost, sweep=SWEEP, parameter="threads", tail=""):
    """Each configuration's baseline is the first with its value. None is runs that all failed."""
    names = {f"{command} {parameter}={value}{tail}": figures
             for (command, value), figures in sweep.items()}
    store(metrihost, {name: [joules and joules * noise for noise in NOISE]
                      for name, (joules, _) in names.items()},
          {name: seconds for name, (_, seconds) in names.items()})
    path = metrihost.folder / "run/plan.json"
    plan, values = json.loads(path.read_text()), [value for _, value in sweep]
    for configuration, value in zip(plan["plan"]["configurations"], values):
        configuration.update(parameters={parameter: value}, baseline=values.index(value))
    path.write_text(json.dumps(plan))


def texts(page, selector):
    return page.run("""return [...document.querySelectorAll(arguments[0])].map(node =>
        (node.innerText ?? node.textContent).replace(/\\s+/g, ' ').trim())""", selector)


def numbers(page, selector, attribute):
    return page.run("""return [...document.querySelectorAll(arguments[0])].map(node =>
        +node.getAttribute(arguments[1]))""", selector, attribute)


def save(metrihost, page, figure, name):
    page.driver.execute_cdp_cmd("Browser.setDownloadBehavior",
                                {"behavior": "allow", "downloadPath": str(metrihost.folder)})
    page.one(f"#figure-{figure} button").send_keys(Keys.ENTER)
    saved = metrihost.folder / name
    WebDriverWait(page.driver, 60, 0.05).until(lambda _: saved.exists() and saved.stat().st_size)
    return xml.etree.ElementTree.parse(saved).getroot()


def names_in(svg):
    return ["".join(text.itertext()) for text in svg.iter(SVG + "text")
            if text.get("class") == "name"]


def cut_off(page, tables="table"):
    """Tables, verdicts and text of figures that reach beyond their place."""
    return page.run("""
        const beyond = (node, frame) => {
            const [own, outer] = [node, frame].map(each => each.getBoundingClientRect());
            return own.left < outer.left - 1 || own.right > outer.right + 1;
        };
        return [...document.querySelectorAll(`${arguments[0]}, .verdict, svg text`)]
            .filter(node => beyond(node, node.closest('svg, main')))
            .map(node => node.textContent.slice(0, 60))""", tables)


def test_the_page_opens_with_the_winner_and_the_ranking(metrihost, show):
    store_sweep(metrihost)
    page = show()
    assert page.text("#winner") == ("'new threads=4' uses the least energy; the next, "
                                    "'new threads=16', uses 50.0% more")
    assert texts(page, "#ranking td:nth-child(2)") == [
        "new threads=4 Pareto", "new threads=16 Pareto", "old threads=4", "old threads=16",
        "new threads=1", "old threads=1"]
    assert texts(page, "#ranking tbody tr")[2] == (
        "3 old threads=4 200.0 ± 3.9 J 5 ± 0 s 2.000 [2.000, 2.000]")


def test_a_winner_by_chance_is_not_called_one(metrihost, show):
    store(metrihost, {"a": [100, 90, 110], "b": [95, 112, 99], "c": [None, 85, 100]})
    assert show().text("#winner") == ("'c' uses the least energy in those of its runs that did not "
                                      "fail; no difference is shown to 'a', 'b'")


def test_the_pareto_front(metrihost, show):
    store_sweep(metrihost)
    page = show()
    assert texts(page, "#figure-front .front title") == [
        "new threads=16: 150.0 ± 2.9 J, 2 ± 0 s, on the front",
        "new threads=4: 100.0 ± 2.0 J, 4 ± 0 s, on the front"]
    x, y = (numbers(page, "#figure-front .interval > circle", axis) for axis in ("cx", "cy"))
    assert [2 + 2 * (at - x[0]) / (x[1] - x[0]) for at in x] == pytest.approx(
        [2, 4, 3, 5, 12, 16], abs=0.01)
    assert [150 - 50 * (at - y[0]) / (y[1] - y[0]) for at in y] == pytest.approx(
        [150, 100, 300, 200, 320, 400], abs=0.1)
    assert len(texts(page, "#figure-front .name")) == 6


def test_without_energy_the_ranking_is_by_time_and_has_no_front(metrihost, show):
    metrihost("compare", "--no-energy", "--runs", "2", "--warmup", "0", "-o", "run",
              "true", "true 1", "true 2")
    page = show()
    assert "takes the least time" in page.text("#winner") and not page.all("#figure-front")
    assert len(page.all("#ranking tbody tr")) == 3 and "Pareto" not in page.text("#ranking")


def test_a_metric_against_a_parameter(metrihost, show):
    store_sweep(metrihost)
    page = show()
    assert texts(page, "#figure-parameter .key text") == ["old", "new"]
    assert "threads (log scale)" in texts(page, "#figure-parameter text")
    x, y = (numbers(page, "#figure-parameter .series circle", axis) for axis in ("cx", "cy"))
    assert x[2] - x[1] == pytest.approx(x[1] - x[0], abs=0.1) and x[0] < x[1]
    joules = [400, 200, 300, 320, 100, 150]
    assert [400 - 200 * (at - y[0]) / (y[1] - y[0]) for at in y] == pytest.approx(joules, abs=0.1)

    Select(page.one("#against-a-parameter select")).select_by_visible_text("time")
    assert texts(page, "#figure-parameter title")[0].startswith("old threads=1: 16")
    assert Select(page.one("#results select")).first_selected_option.text == "time"


@pytest.mark.parametrize("values, in_order, lines", [
    (["1.2GHz", "800MHz", "2GHz"], ["800MHz", "1.2GHz", "2GHz"], 1),
    (["small", "large", "3"], ["small", "large", "3"], 0)])
def test_only_numbers_are_sorted_and_joined(metrihost, show, values, in_order, lines):
    store_sweep(metrihost, {("a", value): (100 + i, 1) for i, value in enumerate(values)}, "p")
    page = show()
    assert [text for text in texts(page, "#figure-parameter text") if text in values] == in_order
    assert len(page.all("#figure-parameter polyline")) == lines


def test_each_candidate_is_beside_its_baseline(metrihost, show):
    store_sweep(metrihost)
    page = show()
    assert texts(page, "#figure-baselines .name") == [
        f"{command} threads={threads}" for threads in (16, 1, 4) for command in ("old", "new")]
    widths = numbers(page, "#figure-baselines .interval rect", "width")
    assert [300 * width / widths[0] for width in widths] == pytest.approx(
        [300, 150, 400, 320, 200, 100], abs=0.1)
    Select(page.one("select[aria-label=Candidate]")).select_by_visible_text("new threads=1")
    assert texts(page, "#pair p") == ["new threads=1 against old threads=1"]
    assert texts(page, "#pair tbody tr")[0] == (
        "energy 400.0 ± 7.9 J 320.0 ± 6.3 J 0.800 [0.800, 0.800] less")


def test_a_configuration_whose_runs_all_failed_is_not_drawn(metrihost, show):
    store_sweep(metrihost, {**SWEEP, ("old", "4"): (None, 1)})
    page = show()
    for figure in ("parameter", "baselines", "front"):
        assert len(page.all(f"#figure-{figure} .interval")) == 5


def test_a_saved_figure_is_light_with_distinct_labels_and_named_for_its_metric(metrihost, show):
    store_sweep(metrihost, {(f"./solver --input meshes/wing.dat {command}", threads): figures
                            for (command, threads), figures in SWEEP.items()},
                tail=" preconditioner=algebraic-multigrid")
    page = show("dark", width=480)
    Select(page.one("#results select")).select_by_visible_text("time")
    svg = save(metrihost, page, "results", "results-seconds.svg")
    assert names_in(svg) == [f"… {command} threads={threads} …" for command, threads in SWEEP]
    assert svg.find(SVG + "rect").attrib["fill"] == "#ffffff"
    assert svg.get("viewBox").startswith("0 0 1060 ")
    assert page.run("return document.documentElement.dataset.theme") == "dark"


def test_names_that_differ_only_in_the_middle_of_a_word(metrihost, show):
    store(metrihost, {f"{'a' * 60}{i}{'z' * 60}": NOISE for i in range(3)})
    page = show()
    assert len(set(texts(page, "#figure-results .name"))) == 3
    assert len(set(texts(page, "#figure-order .name"))) == 3


def test_a_narrow_window_keeps_the_size_of_text(metrihost, show):
    store_sweep(metrihost, tail=" preconditioner=algebraic-multigrid")
    page = show(width=480)
    assert page.run("return document.documentElement.scrollWidth") <= 480
    assert page.run("""return Math.min(...[...document.querySelectorAll('figure svg')].map(svg =>
        svg.getAttribute('font-size') * svg.getScreenCTM().a))""") >= 12
    assert cut_off(page, "#ranking table, #pair table") == []  # the wider ones scroll


def test_print_has_whole_tables_and_every_verdict(metrihost, show):
    store_sweep(metrihost, {(command, str(size)): (joules + size, 2) for size in range(8)
                            for command, joules in [("old", 100), ("new", 80)]},
                tail=" preconditioner=algebraic-multigrid")
    page = show("dark", width=A4_WITH_MARGINS)
    page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    page.run("dispatchEvent(new Event('beforeprint'))")
    assert cut_off(page) == []
    assert len(texts(page, "#verdicts .verdict")) == 8
    assert len(page.all("#means-and-ratios tbody tr")) == 16 * len(metrihost.report()["metrics"])
    assert page.one("#figure-results rect").get_attribute("fill") == "#ffffff"


def test_the_keyboard_reads_a_figure(metrihost, show):
    store_sweep(metrihost)
    page = show()
    for _ in range(30):
        if page.run("return document.activeElement.matches('#against-a-parameter select')"):
            break
        page.mouse().send_keys(Keys.TAB).perform()
    page.mouse().send_keys(Keys.DOWN, Keys.TAB, Keys.RIGHT, Keys.RIGHT).perform()
    assert page.text("#figure-parameter output").startswith("old threads=4: 5")
    page.mouse().send_keys(Keys.END, Keys.LEFT).perform()
    assert page.text("#figure-parameter output").startswith("new threads=4: 4")
    page.mouse().send_keys(Keys.TAB).perform()
    assert texts(page, "#figure-parameter output, :focus") == ["", "Save as SVG"]


def test_the_keyboard_sorts_the_ranking(metrihost, show):
    store_sweep(metrihost)
    page = show()
    page.all("#ranking th button")[3].send_keys(Keys.ENTER)
    assert texts(page, "#ranking td:first-child") == ["6", "5", "3", "1", "4", "2"]


def test_names_and_parameters_stay_text(metrihost, show):
    store_sweep(metrihost, {(HOSTILE if command == "new" else "__proto__", f"<b>{value}\x01"): both
                            for (command, value), both in SWEEP.items()}, "../<i>")
    page = show()
    assert HOSTILE in page.text("#pair") and HOSTILE in texts(page, "#figure-parameter .name")
    assert page.run("return window.hacked") is None and not page.all("img, i, svg b")
    svg = save(metrihost, page, "parameter", "parameter-_i_-energy.svg")
    assert names_in(svg) == ["__proto__", HOSTILE]


def test_a_long_figure_shows_its_first_rows_until_asked(metrihost, show):
    store(metrihost, {f"c{i}": [100 + i] for i in range(70)})
    page = show()
    assert len(texts(page, "#figure-results .name")) == 64
    page.one("#results .more").click()
    assert len(texts(page, "#figure-results .name")) == 70


def test_a_very_large_campaign_is_thinned_out_and_drawn_as_it_comes_into_view(metrihost, show):
    counters = {f"n{i}": [i + 1] * 90 for i in range(20)}
    write(metrihost.folder / "run", {f"c{i}": {"seconds": [i + 1, i + 3] * 45, **counters}
                                     for i in range(101)})
    page = show()
    assert "show one block in 2" in page.text("#problems") and "9,090 runs" in page.text("header")
    assert texts(page, "#ranking tbody tr")[0] == "1 c0 2.00 ± 0.21 s"
    assert not page.all("#figure-order svg")
    page.run("document.querySelector('#figure-order').scrollIntoView()")
    WebDriverWait(page.driver, 60, 0.05).until(lambda _: page.all("#figure-order path"))
