"""`metrihost new`, the examples, the tutorial and the stand-in for scorep-config."""
import os
import re
import shutil
import subprocess

import pytest

from harness import SOURCE, Metrihost, metrics, read_samples

BARE = {"PATH": "/usr/bin:/bin"}
STRICT = "-O2 -Wall -Wextra -Wpedantic -Werror"


def run(*words, **options):
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True,
                          **{"env": BARE, **options})
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(metrihost, *options, name="Mine_2"):
    metrihost("new", *options, name)
    run("make", "-C", metrihost.folder / name, env={**BARE, "CFLAGS": STRICT, "CXXFLAGS": STRICT})
    library = f"{name}/lib{name}.so"
    assert "warning" not in metrihost("check", "--duration", "30ms", library).stdout
    return library


def moved(metrihost, name):
    prefix = metrihost.folder / name
    shutil.copytree(metrihost.prefix, prefix, symlinks=True,
                    ignore=shutil.ignore_patterns("fixtures"))
    return Metrihost(prefix, metrihost.folder)


languages = pytest.mark.parametrize("language", [[], ["--c++"]], ids=["c", "c++"])


@languages
def test_the_sync_example(metrihost, language):
    library = build(metrihost, *language)
    before = os.getloadavg()[0]
    metrihost.record("--plugin", f"{library}=load", "sleep", 0.05)
    samples = read_samples(metrihost.folder / "run")
    assert list(samples) == ["load"]
    assert any(samples["load"][0].value == pytest.approx(load, abs=0.02)
               for load in (before, os.getloadavg()[0]))


@languages
def test_the_async_example(metrihost, language):
    library = build(metrihost, "--kind", "async", *language)
    variable = "SCOREP_METRIC_MINE_2_PERIOD"
    report = metrihost.record("--plugin", library, "sleep", 0.3, env={variable: "2ms"})
    samples = read_samples(metrihost.folder / "run")["free-memory"]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert report["complete"] and len(samples) > 10
    assert all(1 << 20 < sample.value < memory for sample in samples)

    slow = metrihost.record("--plugin", library, "sleep", 0.05, env={variable: "1h"}, output="slow")
    assert metrics(slow)["free-memory"]["samples"] == 2
    refused = metrihost("run", "--plugin", library, "true", env={variable: "5"}, status=125)
    assert f"{variable} is '5'" in refused.stderr


@languages
def test_the_thread_example(metrihost, language):
    library = build(metrihost, "--kind", "thread", *language)
    program = """if True:
        import threading, time
        def burn(seconds):
            while time.thread_time() < seconds: pass
        for seconds in 0.1, 0.2:
            thread = threading.Thread(target=burn, args=[seconds])
            thread.start()
            thread.join()
        time.sleep(0.05)"""
    report = metrihost.record("--plugin", library, "/usr/bin/python3", "-c", program)
    seconds = [thread["totals"]["thread-time"] for thread in report["threads"]
               if thread["tid"] != thread["pid"]]
    assert sorted(seconds) == pytest.approx([0.1, 0.2], abs=0.02)


def test_a_bare_make_works_from_any_prefix(metrihost):
    build(moved(metrihost, "my $HOME #1 'a' \"myplugin\""), name="Makefile")


def test_an_example_builds_through_pkg_config(metrihost):
    flags = run("pkg-config", "--cflags", "--libs", "metrihost-sdk",
                env={**BARE, "PKG_CONFIG_PATH": str(metrihost.prefix / "lib/pkgconfig")}).split()
    run("cc", "-std=c11", "-D_POSIX_C_SOURCE=200809", "-shared", "-fPIC",
        metrihost.prefix / "share/metrihost/examples/async.c", *flags, "-o", "libmyplugin.so",
        cwd=metrihost.folder)
    metrihost("check", "--duration", "30ms", "libmyplugin.so")


@pytest.mark.parametrize("name, message", [
    ("", "begin with a letter"), ("2fast", "begin with a letter"), ("../up", "begin with a letter"),
    ("my-plugin", "letters, digits and _"), ("größe", "letters, digits and _"),
    ("mine_", "ends in _"), ("x" * 42, "over 41"), ("PAPI", "in use"), ("rapl", "in use")])
def test_new_refuses_a_name_that_would_not_work(metrihost, name, message):
    assert message in metrihost("new", name, status=2).stderr
    assert not list(metrihost.folder.iterdir())


def test_new_never_overwrites(metrihost):
    name = "x" * 41
    metrihost("new", name)
    source = metrihost.folder / name / f"{name}.c"
    source.write_text("my work")
    (metrihost.folder / "link").symlink_to("nowhere")
    for taken in (name, "link"):
        assert "exists already" in metrihost("new", taken, status=1).stderr
    assert source.read_text() == "my work" and len(list(metrihost.folder.iterdir())) == 2


def test_scorep_config_is_off_path_and_moves_with_its_prefix(metrihost):
    prefix = moved(metrihost, "elsewhere").prefix
    assert not (prefix / "bin/scorep-config").exists()
    config = metrihost.folder / "link"
    config.symlink_to(prefix / "lib/metrihost/scorep/bin/scorep-config")
    answers = [run(config, "--user", option) for option in ("--cppflags", "--ldflags", "--libs")]
    assert all(answer.strip() and answer.endswith(" \n") for answer in answers)
    assert str(prefix) in answers[0]
    (metrihost.folder / "a.c").write_text("#include <scorep/SCOREP_MetricPlugins.h>\n")
    run("cc", "-shared", "a.c", *"".join(answers).split(), cwd=metrihost.folder)
    assert subprocess.run([config, "--bogus"], capture_output=True).returncode == 2


def test_the_tutorials_commands(metrihost):
    page = (SOURCE / "docs/writing-plugins.md").read_text()
    script = "".join(re.findall(r"^```sh\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    printed = run("sh", "-e", "-c", script, cwd=metrihost.folder,
                  env={**os.environ, "PATH": f"{metrihost.prefix}/bin:{BARE['PATH']}"})
    assert printed.count("counter passes") == 2
    assert re.search(r"^```\n(  breach.*?)^```", page, re.MULTILINE | re.DOTALL)[1] in printed
    assert "counter fails, with 1 breach" in printed
    assert metrics(metrihost.report("counter/counted"))["done"]["total"] == 42
