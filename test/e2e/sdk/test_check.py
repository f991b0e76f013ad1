"""`metrihost check`."""
import json
import shutil

import pytest

import machines
from harness import CALLBACKS

THREAD, PROCESS, HOST, ONCE = range(4)
STRICT, SYNC, ASYNC_EVENT, ASYNC = range(4)
PASSED, BREACH, UNCHECKED = range(3)


def check(metrihost, *arguments, status=PASSED, **options):
    done = metrihost("check", "--json", "--duration", "30ms", *arguments, status=status, **options)
    verdict = json.loads(done.stdout)
    assert verdict["passed"] == (status == PASSED)
    assert all(finding["fix"] for finding in verdict["findings"])
    return verdict


def check_fixture(metrihost, name, token, *arguments, status=PASSED, **settings):
    return check(metrihost, f"{metrihost.plugin(name)}={token}", *arguments, status=status,
                 env={f"{name}_{key}".upper(): value for key, value in settings.items()})


def rules(verdict):
    return [finding["rule"] for finding in verdict["findings"]]


def texts(verdict):
    return [finding["text"] for finding in verdict["findings"]]


@pytest.mark.parametrize("per, sync", [(THREAD, STRICT)] + [
    (per, sync) for per in range(4) for sync in (SYNC, ASYNC_EVENT, ASYNC)])
def test_each_valid_kind_passes(metrihost, per, sync):
    verdict = check_fixture(metrihost, "flawed", "none", per=per, sync=sync)
    assert not verdict["findings"] and verdict["metrics"][0]["samples"] >= 2
    assert verdict["scorep"]["accepts"] is True
    assert verdict["lo2s"]["accepts"] is (sync == ASYNC and per >= HOST)


@pytest.mark.parametrize("token, settings, rule, scorep_accepts", [
    ("falling", {}, "falling-value", True),
    ("falling", {"sync": ASYNC}, "falling-value", True),
    ("own-clock", {"sync": ASYNC}, "foreign-time", True),
    ("repeating", {"sync": ASYNC_EVENT}, "repeated-samples", True),
    ("no-list", {"sync": ASYNC}, "list-memory", False),
    ("static-list", {"sync": ASYNC}, "list-memory", False),
    ("static-array", {}, "array-memory", False),
    ("literal-name", {}, "name-memory", False),
    ("token-as-name", {}, "kept-token", False),
    *((f"{kind}-unit", {}, "wild-text", False) for kind in ("unset", "freed", "local", "latin1")),
    ("one-thread", {"per": THREAD}, "crash", False),
    ("unaddable", {"per": THREAD, "sync": STRICT}, "strict-counters", False),
    ("none", {"sync": STRICT}, "strict-scope", False),
    ("crashing-read", {"table": "extended"}, "crash", True),
    ("none", {"table": "extended", "list": 1}, "crash", None),
    ("resetting", {"table": "extended"}, "falling-value", True),
])
def test_breaches(metrihost, token, settings, rule, scorep_accepts):
    verdict = check_fixture(metrihost, "flawed", token, "--duration", "100ms", status=BREACH,
                            **settings)
    breaches = [found for found in verdict["findings"] if found["severity"] == "breach"]
    assert [found["rule"] for found in breaches] == [rule]
    assert breaches[0]["with_extension"] == ("table" in settings)
    assert verdict["scorep"]["accepts"] is scorep_accepts


@pytest.mark.parametrize("token, settings, expected", [
    ("falling-level", {}, []),
    ("utf8-unit", {}, []),
    ("restarting", {"table": "extended"}, []),
    ("twins", {}, ["repeated-name", "repeated-id"]),
    ("nan", {}, ["not-finite"]),
    ("silent", {}, ["no-value"]),
    ("leaky", {}, ["leaked-descriptor"]),
    ("left-thread", {}, ["left-thread"]),
    ("early", {"sync": ASYNC}, ["odd-time"]),
    ("none", {"table": "version"}, ["version"]),
    ("none", {"table": "reserved"}, ["reserved"]),
    ("none", {"table": "never"}, ["never-read"]),
    ("none", {"table": "trusting"}, ["stray-token"]),
    ("none", {"table": "null-for-unknown"}, ["stray-token"]),
])
def test_warnings_do_not_fail(metrihost, token, settings, expected):
    assert rules(check_fixture(metrihost, "flawed", token, **settings)) == expected


def test_every_flaw_of_a_table_is_listed(metrihost):
    verdict = check_fixture(metrihost, "flawed", "none", table="empty", sync=ASYNC, status=BREACH)
    assert texts(verdict) == [f"{name} is NULL" for name in (
        "initialize", "finalize", "get_event_info", "add_counter", "get_all_values",
        "set_clock_function")]
    assert verdict["lo2s"]["accepts"] is False
    verdict = check_fixture(metrihost, "flawed", "none", per=9, sync=7, status=BREACH)
    assert rules(verdict) == ["kind", "kind"] and verdict["sync"] is None


@pytest.mark.parametrize("token, settings, expected", [
    ("a:17:5:1:999", {}, ["invalid mode 17", "invalid value_type 5", "invalid exponent 999"]),
    ("wild", {}, ["description of metric 'wild'", "unit of metric 'wild'"]),
    ("a", {"in": "get_event_info"}, ["returned NULL for the token 'a'"]),
    ("swapped", {"sync": ASYNC}, ["a timestamp below the one before"]),
    ("other-clock", {"sync": ASYNC}, ["a timestamp from far ahead"]),
])
def test_what_is_wrong_is_named(metrihost, token, settings, expected):
    found = texts(check_fixture(metrihost, "puppet", token, status=BREACH, **settings))
    assert len(found) == len(expected) and all(map(str.__contains__, found, expected))


@pytest.mark.parametrize("fault, rule, callback", [
    *(("crash", "crash", callback) for callback in CALLBACKS),
    ("exit", "exit", "initialize"), ("exit", "exit", "finalize"),
    ("throw", "exception", "add_counter"), ("hang", "hang", "end"), ("hang", "hang", "finalize")])
def test_a_fault_is_a_breach_that_names_its_callback(metrihost, fault, rule, callback):
    verdict = check_fixture(
        metrihost, "puppet", "a", "--plugin-timeout", "0.5s" if fault == "hang" else "60s",
        status=BREACH, fault=fault, sync=ASYNC if callback == "get_all_values" else SYNC,
        **{"in": callback})
    [finding] = verdict["findings"]
    assert finding["rule"] == rule and verdict["scorep"]["accepts"] is False
    assert ("synchronize" if callback in ("begin", "end") else callback) in finding["callback"]
    assert finding["callback"] in finding["text"]


def test_a_quiet_asynchronous_plugin_is_not_taken_for_hung(metrihost):
    check_fixture(metrihost, "puppet", "a", "--duration", "1.2s", "--plugin-timeout", "1s",
                  sync=ASYNC)


@pytest.mark.parametrize("token, callback", [("a", "initialize"), ("a", "add_counter"),
                                             ("nothing", "")])
def test_a_plugin_that_refuses_neither_passes_nor_breaches(metrihost, token, callback):
    verdict = check_fixture(metrihost, "puppet", token, status=UNCHECKED, **{"in": callback})
    assert rules(verdict) == ["refusal"] and verdict["scorep"]["accepts"] is None


def test_a_token_that_only_the_real_program_has_is_no_breach(metrihost):
    verdict = check_fixture(metrihost, "flawed", "w_counter", per=THREAD, table="null-for-unknown",
                            status=UNCHECKED)
    assert rules(verdict) == ["refusal"] and "your program" in texts(verdict)[0]


@pytest.mark.parametrize("name, status, rule", [
    ("flawed_", BREACH, "name"), ("rusage", PASSED, "taken-name"), ("other", BREACH, "entry")])
def test_names(metrihost, name, status, rule):
    shutil.copy(metrihost.plugin("flawed"), metrihost.folder / f"lib{name}.so")
    assert rules(check(metrihost, f"lib{name}.so=none", status=status)) == [rule]


def test_where_tokens_come_from(metrihost):
    def tokens(*words, **env):
        return check(metrihost, *words, env={
            "LD_LIBRARY_PATH": metrihost.plugin("flawed").parent, **env})["tokens"]

    assert tokens("flawed") == ["*"]
    assert tokens("flawed", FLAWED_TABLE="extended") == ["restarting"]
    assert tokens("flawed", SCOREP_METRIC_FLAWED="a,b") == ["a", "b"]
    assert tokens("flawed=c=d,e", "flawed=f", SCOREP_METRIC_FLAWED="a") == ["c=d,e", "f"]


def test_the_cost_of_a_read(metrihost):
    cost = check_fixture(metrihost, "flawed", "slow")["cost"]
    assert cost["reads"] >= 2 and 0.002 <= cost["median_seconds"] <= cost["longest_seconds"]


def test_the_text_has_each_breach_with_its_fix_and_nothing_of_the_plugins(metrihost):
    done = metrihost("check", f"{metrihost.plugin('puppet')}=\x1b[2J:17", status=BREACH,
                     env={"PUPPET_PRINT": 1})
    labels = [line.split()[0] for line in done.stdout.splitlines()]
    assert labels == ["plugin", "kind", "breach", "fix", "Score-P", "lo2s", "result"]
    assert "\x1b" not in done.stdout and "the plugin speaks" in done.stderr


@pytest.mark.parametrize("arguments, message", [
    ([], "name one plugin"), (["a", "b"], "name one plugin"),
    (["absent"], "libabsent.so"), (["--duration", "3", "a"], "no unit")])
def test_misuse(metrihost, arguments, message):
    done = metrihost("check", *arguments, status=UNCHECKED)
    assert message in done.stderr and not done.stdout


@pytest.mark.parametrize("name", ["perf", "proc", "papi", "rapl", "hwmon", "nvml"])
def test_the_bundled_plugins_pass(metrihost, name):
    path = metrihost.prefix / f"lib/metrihost/libmetrihost_{name}.so"
    if not path.exists():
        pytest.skip(f"built without {name}")
    machine = machines.server(metrihost, sockets=1, dram=False)
    machine.hwmon("coretemp", temp1_input=45000)
    machine.gpu()
    with machine.drawing({"package-0": 50, "gpu0": 100}):
        for word in (name, f"metrihost_{name}", path):
            verdict = check(metrihost, word, "--duration", "100ms", before=machine.before)
            assert verdict["path"] == str(path) and set(rules(verdict)) <= {"left-out"}
            assert verdict["metrics"] and all(metric["samples"] for metric in verdict["metrics"])
            assert verdict["scorep"]["accepts"] and verdict["extension_cost"]
