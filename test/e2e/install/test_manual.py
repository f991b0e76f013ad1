"""Every command and plugin is described: in --help, in a man page, and to bash's completion."""
import os
import pty
import re
import subprocess

import pytest

from harness import SOURCE

COMMANDS = sorted(match for path in (SOURCE / "host/cli").glob("*.c") for match in re.findall(
    r"^const struct command (\w+)_command =", path.read_text(), re.M))
PLUGINS = sorted(path.parent.name for path in SOURCE.glob("plugins/*/plugin.c"))


def options_of(metrihost, command):
    lines = re.findall(r"^  (?:(-\w), | {4})(--[\w-]+)", metrihost(command, "--help").stdout, re.M)
    return {option for line in lines for option in line if option}


def words_of_page(metrihost, name, section=1):
    page = metrihost.prefix / f"share/man/man{section}/{name}.{section}"
    text = subprocess.run(["mandoc", "-Tascii", "-Owidth=1000", page], capture_output=True,
                          text=True, check=True).stdout
    return set(re.findall(r"[\w-]+", re.sub(".\b", "", text)))


def test_the_overviews_name_every_command(metrihost):
    assert "run" in COMMANDS
    assert sorted(re.findall(r"^  (\w+)  ", metrihost("--help").stdout, re.M)) == COMMANDS
    named = {word.removeprefix("metrihost-") for word in words_of_page(metrihost, "metrihost")}
    assert set(COMMANDS + PLUGINS) <= named


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_has_examples_and_a_page_with_all_its_options(metrihost, command):
    assert f"metrihost {command}" in metrihost(command, "--help").stdout.split("\nExamples:\n")[1]
    page = words_of_page(metrihost, f"metrihost-{command}")
    assert options_of(metrihost, command) | {"EXAMPLES"} <= page


@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_plugin_has_a_page(metrihost, plugin):
    assert "DESCRIPTION" in words_of_page(metrihost, f"metrihost-{plugin}", 7)


def complete(metrihost, typed, key="\t"):
    """The line after typing it and pressing a key, in a real bash that finds the completion."""
    start_of_line = "\x01"
    keys = (f". /usr/share/bash-completion/bash_completion\n{typed}{key}"
            f"{start_of_line}#\nhistory -w history; exit\n")
    env = {"PATH": f"{metrihost.prefix}/bin:/usr/bin:/bin", "INPUTRC": os.devnull, "TERM": "dumb",
           "HISTFILE": "", "XDG_DATA_DIRS": f"{metrihost.prefix}/share:/usr/share"}
    ours, theirs = pty.openpty()
    with open(ours, "wb", 0) as keyboard, open(theirs, "rb") as terminal:
        keyboard.write(keys.encode())
        subprocess.run(["bash", "--norc", "-i"], stdin=terminal, stderr=subprocess.DEVNULL,
                       cwd=metrihost.folder, env=env, start_new_session=True, timeout=60)
    return (metrihost.folder / "history").read_text().splitlines()[-2].removeprefix("#")


@pytest.mark.parametrize("typed, added", [
    ("exp", "ort "),
    ("help mer", "ge "),
    ("run --per", "-thread "),
    ("run -q -e user-ti", "me "),
    ("run -e perf:page-faults,user-ti", "me "),
    ("run --event=rss,user-ti", "me "),
    ("compare --set memo", "ry "),
    ("export run -f perf", "etto "),
    ("report my", r"\ run/"),
    ("run -i my", ""),
    ("list user-ti", "me "),
    ("mark be", "gin "),
    ("run -i 1ms sha256s", "um "),
    ("run -e a:b --interval=1ms -- sha256s", "um "),
    ("run -e a:b -q -- sha256sum --bin", "ary "),
    ("run sha256sum --per", ""),
])
def test_completion(metrihost, typed, added):
    (metrihost.folder / "my run").mkdir()
    assert complete(metrihost, f"metrihost {typed}") == f"metrihost {typed}{added}"


@pytest.mark.parametrize("command", ["run", "compare"])
def test_completion_offers_every_option(metrihost, command):
    insert_all = "\x1b*"
    offered = complete(metrihost, f"metrihost {command} --", insert_all).split()[2:]
    assert set(offered) == {option for option in options_of(metrihost, command) | {"--help"}
                            if option.startswith("--")}
