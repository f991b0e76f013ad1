"""The Python package's markers."""
import shutil
import subprocess
import sys

import otf2
import pytest

from harness import AS_USER, SOURCE, totals
from python_runs import run_script, script


def calls(report):
    return {"/".join(region["path"]): region["calls"] for region in report["regions"]}


def record(metrihost, text, **options):
    return metrihost.record("-e", "task-clock", "--", *script(metrihost, text), **options)


EVERYTHING = """
    import json, metrihost

    @metrihost.region
    def double(x):
        "Twice."
        return 2 * x

    class Model:
        @metrihost.region("naïve fit")
        def fit(self, fails):
            if fails:
                raise KeyError(7)

    with metrihost.region("warm-up"):
        pass
    metrihost.reset()
    metrihost.metadata("rate", 0.5)
    with metrihost.phase("train"):
        for key, value in {"size": 2**40, "rate": 0.5, "kind": "adam", "gone": 1}.items():
            metrihost.attribute(key, value)
        metrihost.attribute("gone", None)
        for epoch in range(3):
            with metrihost.iteration("epoch", epoch):
                metrihost.count("tokens", double(x=256))
                metrihost.count("batches")
                metrihost.gauge("loss", 3 - epoch, unit="nat")
                inside = metrihost.current()
    try:
        Model().fit(True)
    except KeyError:
        metrihost.begin("caught")
        metrihost.end("caught")
    metrihost.disable()
    double(1)
    metrihost.enable()
    assert (double.__name__, double.__doc__) == ("double", "Twice.")
    seen = [metrihost.is_active(), inside, metrihost.query("epoch"), hasattr(double, "__wrapped__")]
    json.dump(seen, open("seen", "w"))
    print(json.dumps(seen))
"""


def test_every_marker_reaches_the_trace(metrihost):
    report = record(metrihost, EVERYTHING, before=AS_USER)
    assert calls(report) == {"train": 1, "train/epoch": 3, "train/epoch/double": 3,
                             "naïve fit": 1, "caught": 1}
    assert [region["kind"] for region in report["regions"][:3]] == ["phase", "loop", "region"]
    assert (totals(report)["tokens"], totals(report)["batches"]) == (1536, 3)
    loss, = (metric for metric in report["metrics"] if metric["name"] == "loss")
    assert (loss["min"], loss["max"], loss["unit"]) == (1, 3, "nat")
    assert report["facts"]["meta.rate"] == "0.5"
    assert not [problem for problem in report["problems"] if problem["source"] == "regions"]
    assert (metrihost.folder / "seen").read_text().startswith('[true, "epoch", [3, ')
    with otf2.reader.open(str(metrihost.folder / "run/traces.otf2")) as trace:
        attributes = [{key.name: value for key, value in event.attributes.items()
                       if not key.name.startswith("metrihost::")}
                      for _, event in trace.events
                      if isinstance(event, otf2.events.Enter) and event.region.name == "epoch"]
    assert attributes == [{"iteration": i, "size": 2**40, "rate": 0.5, "kind": "adam"}
                          for i in range(3)]


def test_without_metrihost_a_script_runs_with_its_functions_unwrapped(metrihost):
    assert run_script(metrihost, EVERYTHING) == ([False, None, None, False], "")


def test_a_library_that_is_out_of_reach_is_said_and_harms_nothing(metrihost):
    seen, said = run_script(metrihost, EVERYTHING,
                            env={"METRIHOST_LIBRARY": f"{metrihost.folder}/absent.so"})
    assert seen[0] is False and "metrihost records no regions" in said and "absent.so" in said


def test_threads_and_workers_of_each_start_method_are_counted(metrihost):
    report = record(metrihost, """
        import concurrent.futures, multiprocessing, metrihost

        @metrihost.region
        def task(name):
            with metrihost.region(name):
                metrihost.count("items")

        if __name__ == "__main__":
            with metrihost.region("main"):
                for method in ("fork", "spawn", "forkserver"):
                    with multiprocessing.get_context(method).Pool(2) as pool:
                        pool.map(task, [method] * 50)
                with concurrent.futures.ThreadPoolExecutor(4) as pool:
                    list(pool.map(task, ["thread"] * 1000))
    """)
    assert calls(report) == {"main": 1, "task": 1150, "task/fork": 50, "task/spawn": 50,
                             "task/forkserver": 50, "task/thread": 1000}
    assert totals(report)["items"] == 1150
    assert not any(region["open"] for region in report["regions"])


def test_coroutines_and_generators_are_regions_only_while_they_run(metrihost):
    report = record(metrihost, """
        import asyncio, metrihost

        @metrihost.region
        async def fetch(number):
            for _ in range(3):
                await asyncio.sleep(0)
            return number

        @metrihost.region
        async def forever():
            try:
                await asyncio.Event().wait()
            except asyncio.CancelledError:
                return "cancelled"

        async def main():
            waiting = asyncio.create_task(forever())
            assert await asyncio.gather(fetch(1), fetch(2)) == [1, 2]
            waiting.cancel()
            assert await waiting == "cancelled"

        @metrihost.region
        def batches():
            try:
                yield (yield 1)
            finally:
                closed.append(True)

        asyncio.run(main())
        closed, loader = [], batches()
        assert next(loader) == 1 and metrihost.current() is None and loader.send(5) == 5
        loader.close()
        assert closed
    """)
    assert calls(report) == {"fetch": 8, "forever": 2, "batches": 2}
    assert not [problem for problem in report["problems"] if problem["source"] == "regions"]


def test_regions_of_c_code_nest_in_pythons(metrihost):
    report = record(metrihost, f"""
        import ctypes, metrihost
        library = ctypes.CDLL("{metrihost.prefix}/lib/libmetrihost.so")
        with metrihost.region("python"):
            library.metrihost_begin(b"c")
            library.metrihost_end(b"c")
    """)
    assert calls(report) == {"python": 1, "python/c": 1}


def test_bad_arguments_raise(package):
    async def stream():
        yield

    for error, call in [(TypeError, lambda: package.region(7)),
                        (TypeError, lambda: package.phase(b"x")),
                        (ValueError, lambda: package.begin("a\0b")),
                        (TypeError, lambda: package.iteration("step", 0.5)),
                        (TypeError, lambda: package.count("tokens", "many")),
                        (OverflowError, lambda: package.attribute("size", 2**64)),
                        (TypeError, lambda: package.attribute("shape", [1])),
                        (TypeError, lambda: package.region("x")(stream)),
                        (TypeError, lambda: package.region("x")(dict)),
                        (TypeError, package.Region)]:
        with pytest.raises(error):
            call()


def test_pip_installs_it_into_a_fresh_environment(metrihost):
    checkout, python = metrihost.folder / "checkout", metrihost.folder / "venv/bin/python"
    for part in ("sdk/python", "sdk/region/include", "docs"):
        shutil.copytree(SOURCE / part, checkout / part)
    for name in ("pyproject.toml", "setup.py", "Makefile", "LICENSE"):
        shutil.copy(SOURCE / name, checkout)
    pip = [sys.executable, "-m", "pip", "--quiet", "--no-cache-dir"]
    for command in ([sys.executable, "-m", "venv", "--without-pip", "venv"],
                    [*pip, "wheel", "--no-index", "--no-build-isolation", checkout]):
        subprocess.run(command, cwd=metrihost.folder, check=True)
    subprocess.run([*pip, "--python", python, "install", "--no-index",
                    *metrihost.folder.glob("metrihost-*.whl")], check=True)
    shutil.rmtree(checkout)
    report = metrihost.record("-e", "task-clock", "--", python, "-I", "-c",
                              "import metrihost\nwith metrihost.region('pip'): pass")
    assert calls(report) == {"pip": 1}
    alone = subprocess.run([python, "-I", "-c", "import metrihost\nwith metrihost.measure(): 1"],
                           env={"PATH": str(metrihost.folder)}, capture_output=True, text=True)
    assert "program is not on PATH" in alone.stderr
