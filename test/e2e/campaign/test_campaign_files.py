"""Campaign files: what they mean, and how bad ones are refused."""
import json
import subprocess

import pytest

CLEAN = """\
commands:
  old: ./old --size {size}
  größer: ./new --size {size}
parameters:
  threads: [1, 2]
  size: [small, 1e3]
environment:
  OMP_NUM_THREADS: "{threads}"
runs: 5
seed: 7
cooldown: 2s
"""


def dry_run(metrihost, content, *options, **more):
    (metrihost.folder / "study.yaml").write_bytes(
        content if isinstance(content, bytes) else content.encode())
    return metrihost("campaign", "--dry-run", *options, "study.yaml", **more)


def plan_of(metrihost, content):
    return json.loads(dry_run(metrihost, content, "--json").stdout)


def baselines(plan):
    names = [configuration["name"] for configuration in plan["configurations"]]
    return {c["name"]: names[c["baseline"]] for c in plan["configurations"]
            if names[c["baseline"]] != c["name"]}


def test_dry_run_shows_the_plan_and_makes_nothing(metrihost):
    shown = dry_run(metrihost, CLEAN).stdout
    assert "40 runs: 5 of each of 8 configurations" in shown
    assert "./new --size 1e3" in shown and "OMP_NUM_THREADS=2" in shown
    assert "Order, with seed 7" in shown and "study-results" in shown
    assert [path.name for path in metrihost.folder.iterdir()] == ["study.yaml"]


def test_like_is_compared_with_like(metrihost):
    assert baselines(plan_of(metrihost, CLEAN)) == {
        f"größer threads={threads} size={size}": f"old threads={threads} size={size}"
        for threads in (1, 2) for size in ("small", "1e3")}
    against = baselines(plan_of(metrihost, CLEAN + "baseline: {command: größer, threads: 2}"))
    assert len(against) == 6 and against["old threads=1 size=1e3"] == "größer threads=2 size=1e3"
    one_command = "command: app {threads} {size}\nparameters: {threads: [1, 2], size: [a, b]}"
    assert baselines(plan_of(metrihost, one_command)) == {
        "threads=2 size=a": "threads=1 size=a", "threads=2 size=b": "threads=1 size=b"}


def test_a_command_varies_only_with_the_parameters_it_uses(metrihost):
    plan = plan_of(metrihost, "commands: {serial: ./s, parallel: './p {n}'}\n"
                              "parameters: {n: [2, 4]}")
    assert baselines(plan) == {"parallel n=2": "serial", "parallel n=4": "serial"}


def test_commands_override_what_is_common(metrihost):
    plan = plan_of(metrihost, """
        command: ./app
        prepare: sync
        environment: {A: 1, B: 2}
        commands:
          - {name: plain}
          - {name: tuned, environment: {B: 3}, prepare: ""}
        """)
    assert [(c["name"], c["words"], c["environment"], c["prepare"])
            for c in plan["configurations"]] == [("plain", ["./app"], ["A=1", "B=2"], "sync"),
                                                 ("tuned", ["./app"], ["A=1", "B=3"], None)]


@pytest.mark.parametrize("content", [
    CLEAN.replace("\n", "\r\n"), "\ufeff" + CLEAN, CLEAN.encode("utf-16"), CLEAN.rstrip(),
    "---\n# a study\n" + CLEAN + "...\n", CLEAN + "---\n", "format: 1\n" + CLEAN,
    CLEAN.replace("runs: 5", "runs: '5'").replace("[1, 2]", '["1", "2"]'),
    CLEAN.replace('"{threads}"', "{threads}"), CLEAN.replace("cooldown: 2s", "Cool-down: 2 s"),
    CLEAN.replace("old: ./old", "old: |\n    ./old"),
], ids=range(11))
def test_files_as_people_save_them_read_the_same(metrihost, content):
    assert plan_of(metrihost, content) == plan_of(metrihost, CLEAN)


@pytest.mark.parametrize("typed, meant", [
    *((f"timeout: {time}", "timeout: 90s") for time in
      ["90 seconds", "1m30s", "1 min 30 sec", "00:01:30", "0-00:01:30", "1.5 Minutes"]),
    ("timeout: none", ""), ("warmup: 1e3", "warmup: 1000"), ("description: A study", ""),
    ("events: Energy", "events: energy"), ("prepare: [a, b]", 'prepare: "a\\nb"'),
    ("setup: [a, b]", 'setup: "a\\nb"'), ("derive: {x: 2 * rss}", "derive: x=2 * rss"),
    ("derive:\n- x: rss\n- y=rss", "derive: [x=rss, y=rss]"),
    ("common: &c {warmup: 4, idle: 3s}\n<<: *c\nidle: 2s", "warmup: 4\nidle: 2s"),
    ("prepare: a \\\n  --b 'c\\ d' \\\n  -e", "prepare: a --b 'c\\ d' -e"),
    ("prepare: a \\\r\n  --b", "prepare: a --b"),
    ("prepare: >-\n  a \\\n  --b", "prepare: a --b"),
    ("prepare: 'a \\\n  --b'", "prepare: a --b"),
])
def test_settings_as_people_type_them(metrihost, typed, meant):
    typed, meant = (json.loads(dry_run(metrihost, CLEAN + text, "--json", status=None).stdout)
                    for text in (typed, meant))
    assert typed == meant


@pytest.mark.parametrize("typed, values", [
    ("1..4", "1 2 3 4"), ("[1..2, 8]", "1 2 8"), ("{08..10}", "08 09 10"), ("[1,2,4]", "1 2 4"),
    ("[1,2,\n    4,8]", "1 2 4 8"), ("['1..4', 0-3]", "1..4 0-3"), ("[~/a, '~/b']", "/h/a ~/b"),
    ("[8 8, 4 4]", "8 8 4 4"),
])
def test_values_as_people_type_them(metrihost, typed, values):
    text = "command: awk '{a-b}' {block-size}\nparameters:\n  block-size: " + typed
    plan = json.loads(dry_run(metrihost, text, "--json", env={"HOME": "/h"}).stdout)
    assert {tuple(c["words"][:2]) for c in plan["configurations"]} == {("awk", "{a-b}")}
    assert " ".join(c["words"][2] for c in plan["configurations"]) == values


def test_commands_can_merge_what_they_share(metrihost):
    plan = plan_of(metrihost, """
        commands:
          a: &a {command: ./a, prepare: sync, environment: &e {A: 1, B: 1}}
          b: {<<: *a, command: ./b, environment: {<<: *e, B: 2}, description: the new one}
        """)
    b = plan["configurations"][1]
    assert (b["words"], b["prepare"], sorted(b["environment"])) == (["./b"], "sync", ["A=1", "B=2"])


def test_the_folder_may_be_in_the_home_folder(metrihost):
    (metrihost.folder / "study.yaml").write_text("command: 'true'\nruns: 1\noutput: ~/res")
    metrihost("campaign", "study.yaml", env={"HOME": metrihost.folder / "home"})
    assert (metrihost.folder / "home/res/results.json").exists()


def test_a_dry_run_tries_the_metrics(metrihost):
    dry_run(metrihost, CLEAN + "events: page-faults", env={"TMPDIR": metrihost.folder})
    assert "did you mean 'page-faults'" in dry_run(metrihost, CLEAN + "events: page-fualts",
                                                   status=2).stderr
    assert [path.name for path in metrihost.folder.iterdir()] == ["study.yaml"]


@pytest.mark.parametrize("content, complaint", [
    (CLEAN + "warmpu: 3", "line 12: unknown key 'warmpu'; did you mean 'warmup'?"),
    (CLEAN + "env: {A: 1}", "line 12: unknown key 'env'; did you mean 'environment'?"),
    (CLEAN + "runs: 6", "line 12: 'runs' was already given on line 9"),
    (CLEAN + "timeout: 30", "line 12: timeout: '30' has no unit; write 30ms or 30s"),
    (CLEAN + "warmup: 1.000", "line 12: warmup: '1.000' is not a whole number"),
    (CLEAN + "timeout: 1:30", "is not hours:minutes:seconds"),
    *((CLEAN.replace("[1, 2]", values), "line 5: " + complaint) for values, complaint in [
        ("[0,5, 1,25]", "1,25 would be two values"), ("[1,000]", "1,000 would be two values"),
        ("[1 2 4]", "'1 2 4' would be one value"), ("1 2 4", "'1 2 4' would be one value"),
        ("[1; 2]", "'1; 2' would be one"), ("[0,5; 1,25]", "'5; 1' would be one"),
        ("[1, 2 4]", "'2 4' would be one"), ("[few many]", "'few many' would be one"),
        ("1-4", "'1-4' would be one value; write 1..4"), ("[1, 2, ..., 8]", "'...' is no range"),
        ("4..1", "the range 4..1 must rise"), ("[\u201ca\u201d, b]", "\u201ca\u201d has curly")]),
    ("command: {cc} -O2 a.c", "put it in quotes, the whole of it: '{cc} -O2 a.c'"),
    ("commands:\n- {cc}/bin/x", "put it in quotes"),
    ('command: "./my app" input', "put it in quotes"),
    (CLEAN.replace("environment:", "environment:\n  PATH: bin:$PATH"), "$PATH is not expanded"),
    ("commands: {a: &a {<<: *a}}", "a mapping with itself"),
    ("command: x {block-sise}\nparameters: {block-size: [1]}", "did you mean {block-size}"),
    (CLEAN + "warmup:", "line 12: warmup has no value"),
    (CLEAN + "confidence: 9.5", "line 12: confidence: '9.5' is no level"),
    (CLEAN + "baseline: olt", "line 12: unknown baseline 'olt'; did you mean 'old'?"),
    (CLEAN + "baseline: {threads: 64}", "line 12: unknown baseline '64'; use one of: 1, 2"),
    (CLEAN + "setup: make {size}", "cannot use {size}"),
    (CLEAN + "format: 2", "line 12: this metrihost reads format 1"),
    (CLEAN + "---\nruns: 3", "line 13: a second document"),
    (CLEAN + "command: ./third", "line 12: this command would never run"),
    (CLEAN.replace("./old --size {size}", "./old {sise}"), "line 2: {sise} is no parameter; did"),
    (CLEAN.replace('"{threads}"', "4"), "line 5: nothing uses the parameter 'threads'"),
    (CLEAN.replace("[1, 2]", "1, 2"), "line 5: write [1, 2] for several values"),
    (CLEAN.replace("[1, 2]", "[1, 1]"), "line 5: threads has the value '1' twice"),
    (CLEAN.replace("[1, 2]", "[]"), "line 5: threads has 0 values"),
    (CLEAN.replace("  threads", "\tthreads"), "indent with spaces"),
    (CLEAN.encode("latin-1"), "line 3: invalid trailing UTF-8 octet; save the file as"),
    ("command: ! grep x y", "line 1: YAML reads '!' as a tag"),
    ('command: "a\\0b"', "line 1: no command can take a NUL"),
    ("command: echo $(({n}))\nparameters: {n: [1, 'a[$(id)]']}", "is no whole number"),
    ("command: |\n  cat <<E\n  {n}\n  E\nparameters: {n: [1]}", "follows a here-document"),
    ("command: bash -ec 'echo {n}'\nparameters: {n: [1, a;b]}", "a second shell would run"),
    ("command: x; eval echo {n}\nparameters: {n: [1, a;b]}", "a second shell would run"),
    (CLEAN.replace("./old ", "./old\u00a0"), "line 2: there is a no-break space"),
    ("runs: 3", "there is no command"),
    ("# nothing\n", "it is empty"),
    ("./old ./new", "line 1: a campaign file takes lines of 'name: value'"),
], ids=lambda value: repr(value)[-30:])
def test_a_bad_file_gets_the_line_and_the_remedy(metrihost, content, complaint):
    message = dry_run(metrihost, content, status=2).stderr
    assert "study.yaml" in message and complaint in message


@pytest.mark.parametrize("content, complaint", [
    ("command: x " + "".join(f"{{p{i}}}" for i in range(30)) + "\nparameters:\n" +
     "".join(f"  p{i}: {list(range(10))}\n" for i in range(30)), "over 1000 configurations"),
    ("commands: [a, b]\nruns: 1000000", "2000000 runs"),
    ("command: " + "[" * 500000, "nested over 16 deep"),
    ("command: x\n#" + "-" * 2000000, "over 1 MiB"),
    ("events: [&a " + "x" * 500000 + ", *a" * 9000 + "]", "its aliases come to over"),
    ("events:\n- &a0 [x, x]\n" + "".join(f"- &a{i + 1} [*a{i}, *a{i}]\n" for i in range(99)),
     "takes one value"),
    ("commands: &a [*a]", "takes one value"),
    ("command: " + "x{a}" * 9000 + "\nparameters: {a: " + "y" * 90000 + "}", "over 100000 bytes"),
], ids=range(8))
def test_input_past_a_limit_is_refused(metrihost, content, complaint):
    assert complaint in dry_run(metrihost, content, status=2).stderr


HOSTILE = ["$(touch hacked)", "`touch hacked`", "a; touch hacked", "'; touch hacked; '", "",
           '"; touch hacked; "', "two  words", "*", "\\", "-n", "a\nb", "{v}", "~", "$HOME", "é"]


@pytest.mark.parametrize("command, expected", [
    ("printf %s. {v} '{v}' \"{v}\" a{v}b", "V.V.V.aVb."),
    ("printf %s. {v} '<{v}>' \"<{v}>\" a{v}b | cat", "V.<V>.<V>.aVb."),
    ("printf %s. \"$(printf %s {v})\" \"$(printf %s '{v}')\" \"`printf %s {v}`\"", "V.V.V."),
    ("# it's {v}\nprintf %s. \\' {v} \"'\" {v} $((1 << (1 + 1))) '{{v}}' ${v}", "'.V.'.V.4.{v}."),
    ("show() { printf %s. {v}; }; set -- x; show y", "V."),
    ("sh -c 'printf %s. \"$1\"' sh {v}; eval :; printf %s. {v}", "V.V."),
], ids=range(6))
def test_values_stay_text_however_the_placeholder_is_quoted(metrihost, command, expected):
    plan = plan_of(metrihost, json.dumps({"command": command, "parameters": {"v": HOSTILE}}))
    for value, configuration in zip(HOSTILE, plan["configurations"], strict=True):
        printed = subprocess.run(configuration["words"], cwd=metrihost.folder, check=True,
                                 capture_output=True, text=True).stdout
        pasted = subprocess.check_output(configuration["command"], shell=True, text=True,
                                         cwd=metrihost.folder)
        assert printed == pasted == expected.replace("V", value)
    assert not (metrihost.folder / "hacked").exists()


@pytest.mark.parametrize("second, words", [
    ("./b --x='1 2' \"\"", ["./b", "--x=1 2", ""]),
    *((command, ["/bin/sh", "-c", command]) for command in
      ["./b | wc", "./b *.c", "./b $X", "X=1 ./b", "exit 1", "./b ~/x", "./b # c", "a\nb"]),
])
def test_all_commands_get_a_shell_or_none_does(metrihost, second, words):
    plan = json.loads(metrihost("compare", "--dry-run", "--json", "./a 1", second).stdout)
    first = ["/bin/sh", "-c", "./a 1"] if words[0] == "/bin/sh" else ["./a", "1"]
    assert [configuration["words"] for configuration in plan["configurations"]] == [first, words]
