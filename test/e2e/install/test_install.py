"""make install and uninstall, a prefix that is moved, and what make says of absent libraries."""
import os
import re
import subprocess
import sys

import pytest

from harness import BUILD, SOURCE, Metrihost, totals

MARKED = """#include <metrihost/region.h>
int main(void) { metrihost_begin("work"); metrihost_end("work"); }
"""


def make(*arguments, status=0, **options):
    done = subprocess.run(["make", "-C", SOURCE, f"BUILD={BUILD}", *arguments], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
    assert done.returncode == status, done.stdout
    return done.stdout


def install(*arguments, **options):
    """Other tests use the tree meanwhile, so nothing is built, not even for another PREFIX."""
    places = subprocess.check_output(
        [sys.executable, SOURCE / "sdk/python/places.py", "/usr/local", "lib"], text=True).strip()
    return make("--assume-old=all", "install", f"PYTHON_PLACES={places}", *arguments, **options)


def contents(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")}


@pytest.mark.parametrize("variables", [["PREFIX={}/my tools' place"],
                                       ["DESTDIR={}/my tools' place", "PREFIX=/"],
                                       ["PREFIX=~/my tools' place"]])
def test_uninstall_leaves_nothing(folder, variables):
    variables = [variable.format(folder) for variable in variables]
    env = {**os.environ, "HOME": str(folder)}
    for _ in range(2):
        install(*variables, env=env, umask=0o077)
    prefix = folder / "my tools' place"
    assert os.access(prefix / "bin/metrihost", os.X_OK)
    assert all(path.stat().st_mode & 0o046 == 0o044 for path in prefix.rglob("*"))
    make("uninstall", *variables, env=env)
    assert contents(folder) == set()


def test_uninstall_spares_what_is_not_ours(folder):
    (folder / "bin").mkdir()
    install(f"PREFIX={folder}")
    (folder / "share/metrihost/sets/mine.set").touch()
    make("uninstall", f"PREFIX={folder}")
    assert contents(folder) == {"bin", "share", "share/metrihost", "share/metrihost/sets",
                                "share/metrihost/sets/mine.set"}
    assert "Nothing was installed" in make("uninstall", f"PREFIX={folder}", status=2)


def test_install_says_how_to_find_what_it_installed(folder):
    advice = re.findall("export .*", install(f"PREFIX={folder}/my place"))
    script = "\n".join([*advice, "command -v metrihost", 'ls "$PYTHONPATH/metrihost/__init__.py"'])
    found = subprocess.check_output(["sh", "-ec", script], text=True).splitlines()
    assert [path.startswith(f"{folder}/my place/") for path in found] == [True, True]


def test_nothing_shadows_score_p(folder):
    install(f"PREFIX={folder}")
    files = {name for name in contents(folder) if not (folder / name).is_dir()}
    assert "include/metrihost/sdk/scorep/SCOREP_MetricPlugins.h" in files
    assert [name for name in files if "metrihost" not in name] == []


@pytest.mark.parametrize("name", ["moved", "moved here"])
def test_a_moved_prefix_works(folder, name):
    install(f"PREFIX={folder}/first")
    moved = Metrihost((folder / "first").rename(folder / name), folder)
    (folder / "marked.c").write_text(MARKED)
    subprocess.run(["make", "marked", "LDLIBS=$(shell pkg-config --cflags --libs metrihost)"],
                   env={"PATH": os.environ["PATH"],
                        "PKG_CONFIG_PATH": moved.prefix / "lib/pkgconfig"}, cwd=folder, check=True)

    moved("new", "--kind", "thread", "gauge")
    subprocess.run(["make", "-C", folder / "gauge"], env={"PATH": os.environ["PATH"]}, check=True)

    report = moved.record("--set", "memory", "--plugin", "gauge/libgauge.so", "--", "./marked")
    assert any(metric["source"] == "gauge" and metric["samples"] for metric in report["metrics"])
    assert totals(report)["page-faults"] > 0
    assert [region["path"] for region in report["regions"]] == [["work"]]
    moved("export", "run", "-o", "run.pftrace")
    moved("report", "run", "--html", "run.html")
    assert "work" in (folder / "run.html").read_text()


def test_make_names_what_is_missing(folder):
    nothing = {**os.environ, "PKG_CONFIG_LIBDIR": str(folder), "PKG_CONFIG_PATH": ""}
    said = make(f"BUILD={folder}/build", "OTF2_CONFIG=absent", status=2, env=nothing)
    assert "Missing: libopen-trace-format2-dev. OTF2 must be 3.0 or later; found: none." in said


def test_the_debian_package_agrees_with_the_build(metrihost):
    version = metrihost("--version").stdout.split()[1]
    assert (SOURCE / "debian/changelog").read_text().startswith(f"metrihost ({version})")
    needed = set(re.findall(r"^build (.*)", (SOURCE / "packages.txt").read_text(), re.M))
    listed = re.search(r"Build-Depends:(.*?)\n\w", (SOURCE / "debian/control").read_text(), re.S)
    assert needed - set(re.split(r"[,\s]+", listed[1])) == {"make", "gcc", "libc6-dev"}


def otf2_config(folder, version):
    script = folder / "otf2-config"
    script.write_text(f"""#!/bin/sh
case $1 in
--version) echo "otf2-config: version {version}" ;;
--cppflags) echo -I/opt/otf2/include ;;
--ldflags) echo -L/opt/otf2/lib -Wl,-rpath -Wl,/opt/otf2/lib ;;
--libs) echo -lotf2 -lm ;;
esac
""")
    script.chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def otf2_pc(folder, version):
    (folder / "otf2.pc").write_text(f"Name: otf2\nDescription: OTF2\nVersion: {version}\n"
                                    "Cflags: -I/opt/pc/include\nLibs: -L/opt/pc/lib -lotf2\n")
    return {"PKG_CONFIG_PATH": str(folder)}


def commands_for_program(folder, *arguments, status=0, **env):
    return make("--dry-run", f"BUILD={folder}/build", f"{folder}/build/tree/bin/metrihost",
                *arguments, status=status, env={**os.environ, **env})


def test_otf2_of_pkg_config_gets_a_run_path(folder):
    said = commands_for_program(folder, **otf2_pc(folder, "3.1"), **otf2_config(folder, "3.0"),
                                LIBRARY_PATH="/opt/pc/lib")
    assert "-I/opt/pc/include" in said and "-rpath=/opt/pc/lib" in said
    assert "/opt/otf2" not in said


def test_otf2_config_is_asked_if_pkg_config_has_an_old_otf2(folder):
    said = commands_for_program(folder, **otf2_pc(folder, "2.3"), **otf2_config(folder, "3.1"))
    assert "-I/opt/otf2/include" in said and "-Wl,/opt/otf2/lib" in said
    assert "/opt/pc" not in said


def test_an_old_otf2_is_refused(folder):
    otf2_config(folder, "2.3")
    said = commands_for_program(folder, f"OTF2_CONFIG={folder}/otf2-config", status=2)
    assert "OTF2 must be 3.0 or later; found: 2.3." in said


@pytest.mark.parametrize("libdir", ["lib64", "/opt/tools/lib64/"])
def test_libdir_is_kept_relative(folder, libdir):
    said = make("--dry-run", f"BUILD={folder}", "PREFIX=/opt/tools", f"LIBDIR={libdir}")
    assert f"{folder}/tree/lib64/metrihost/" in said and f"{folder}/tree/lib/" not in said


def test_libdir_outside_the_prefix_is_refused():
    assert "below PREFIX" in make("--dry-run", "PREFIX=/opt/tools", "LIBDIR=/usr/lib64", status=2)


def test_no_path_in_the_source_ignores_libdir():
    assert [path for path in (SOURCE / "host").rglob("*.c")
            if '"lib/metrihost' in path.read_text()] == []
