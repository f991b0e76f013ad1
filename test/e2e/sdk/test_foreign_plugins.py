"""Per-host and once plugins, which run in a worker."""
import otf2
import pytest

from harness import CALLBACKS, metrics, problems, read_samples, totals

HOST, ONCE = 2, 3
SYNC, ASYNC_EVENT, ASYNC = 1, 2, 3


def record(metrihost, *tokens, extra=(), seconds=0.1, status=0, **settings):
    plugins = [word for token in tokens
               for word in ("--plugin", f"{metrihost.plugin('puppet')}={token}")]
    return metrihost.record(*plugins, *extra, "--", "sleep", seconds, status=status,
                            env={f"PUPPET_{key.upper()}": value for key, value in settings.items()})


def values(metrihost, name):
    return [sample.value for sample in read_samples(metrihost.folder / "run")[name]]


@pytest.mark.parametrize("sync", [SYNC, ASYNC_EVENT, ASYNC])
@pytest.mark.parametrize("per, node_class", [(HOST, "node"), (ONCE, "machine")])
def test_each_kind_gives_every_value_in_its_scope(metrihost, per, node_class, sync):
    report = record(metrihost, "count", per=per, sync=sync, log="log")
    samples = read_samples(metrihost.folder / "run")["count"]
    assert [sample.value for sample in samples] == list(range(len(samples))) and len(samples) > 1
    assert samples[0].scope.class_name == node_class and report["complete"]
    assert totals(report)["count"] == len(samples) - 1

    calls = (metrihost.folder / "log").read_text().split()
    assert calls[:7] == ["constructor", "get_info", "set_clock_function", "initialize",
                         "get_event_info", "add_counter", "begin"]
    assert calls[-3:] == (["get_optional_value", "end", "finalize"] if sync == SYNC
                          else ["end", "get_all_values", "finalize"])
    assert sync != ASYNC or calls.count("get_all_values") == 1


def test_modes_types_bases_and_exponents_reach_otf2(metrihost):
    record(metrihost, *(f"m{mode}:{mode}" for mode in range(10)), "signed:4:0:0:10",
           "real:4:2:1:-3")
    samples = read_samples(metrihost.folder / "run")
    assert [samples[f"m{mode}"][0].member.metric_mode.value for mode in range(10)] == [
        0, 16, 32, 48, 17, 33, 49, 18, 34, 50]
    signed, real = samples["signed"][0], samples["real"][0]
    assert (signed.value, signed.member.base, signed.member.exponent) == (-3, otf2.Base.BINARY, 10)
    assert (real.value, real.member.base, real.member.exponent) == (0.5, otf2.Base.DECIMAL, -3)
    assert real.member.unit == "things"


def test_a_declined_value_is_not_stored(metrihost):
    record(metrihost, "odd", "all")
    assert values(metrihost, "odd") == values(metrihost, "all")[::2]


@pytest.mark.parametrize("delta_t", [50_000_000, 2**64 - 1])
def test_delta_t_is_a_lower_bound(metrihost, delta_t):
    record(metrihost, "count", extra=["-i", "1ms"], seconds=0.3, delta_t=delta_t)
    times = [sample.time for sample in read_samples(metrihost.folder / "run")["count"]]
    assert all(later - earlier > delta_t for earlier, later in zip(times, times[1:-1]))
    assert (len(times) == 2) == (delta_t > 1e9)


def test_more_metrics_than_fit_a_class(metrihost):
    assert len(totals(record(metrihost, "many"))) == 300


def test_version_0(metrihost):
    metrihost.record("--plugin", metrihost.plugin("ancient"), "true")
    assert set(values(metrihost, "answer")) == {42}


def test_wild_pointers_for_unit_and_description(metrihost):
    assert metrics(record(metrihost, "wild"))["wild"]["unit"] == "#"


def test_a_name_that_two_sources_use(metrihost):
    report = record(metrihost, "page-faults", extra=["-e", "page-faults"])
    assert len(totals(report)) == 2 and "page-faults" in totals(report)


def test_swapped_timestamps_are_sorted(metrihost):
    assert record(metrihost, "swapped", sync=ASYNC)["complete"]
    assert values(metrihost, "swapped") == list(range(100))


def test_stamps_of_another_clock_are_counted(metrihost):
    report = record(metrihost, "other-clock", "good", sync=ASYNC, status=125)
    assert problems(report, "loss")[0].startswith("25 samples of 'other-clock'")
    assert len(values(metrihost, "other-clock")) == 75 and len(values(metrihost, "good")) == 100
    assert metrics(report)["other-clock"]["partial"] and not metrics(report)["good"]["partial"]


def test_the_last_value_before_the_run_is_carried_to_its_start(metrihost):
    assert record(metrihost, "before:6", sync=ASYNC)["complete"]
    assert values(metrihost, "before") == [42]


def test_prints_stay_out_of_the_commands_output(metrihost):
    done = metrihost("run", "--plugin", f"{metrihost.plugin('puppet')}=a", "echo", "mine",
                     env={"PUPPET_PRINT": 1})
    assert done.stdout == "mine\n" and "the plugin speaks" in done.stderr


FAULTS = {"crash": "crashed (Segmentation fault)", "abort": "crashed (Aborted)",
          "exit": "called exit(0)", "hang": "hung", "throw": "threw a C++ exception"}


@pytest.mark.parametrize("callback", CALLBACKS)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_any_callback_costs_that_plugin_alone(metrihost, fault, callback):
    timeout = "0.5s" if fault == "hang" else "60s"
    is_saved = callback == "finalize"
    report = record(
        metrihost, "count", seconds=0.02, status=0 if is_saved else 125,
        extra=["-e", "page-faults", "--plugin", metrihost.plugin("ancient"),
               "--plugin-timeout", timeout],
        sync=ASYNC if callback == "get_all_values" else SYNC, fault=fault, **{"in": callback})
    [problem] = [problem for problem in report["problems"] if problem["source"] == "puppet"]
    assert problem["severity"] == ("warning" if is_saved else "loss")
    assert ("synchronize" if callback in ("begin", "end") else callback) in problem["text"]
    # Until its library is loaded, the worker cannot tell an exception from an abort.
    assert FAULTS["abort" if (fault, callback) == ("throw", "constructor") else fault] in \
        problem["text"]
    found = metrics(report)
    assert found["page-faults"]["total"] > 20 and not found["page-faults"]["partial"]
    assert found["answer"]["samples"] >= 2 and not found["answer"]["partial"]


@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_what_was_delivered_before_a_fault_is_kept(metrihost, fault):
    report = record(metrihost, "count", extra=["-i", "1ms", "--plugin-timeout", "0.5s"], seconds=1,
                    status=125, fault=fault, at=6, **{"in": "get_optional_value"})
    assert values(metrihost, "count") == [0, 1, 2, 3, 4] and metrics(report)["count"]["partial"]


@pytest.mark.parametrize("token, settings, message", [
    ("a", {"PUPPET_IN": "get_info"}, "add_counter is NULL"),
    ("a", {"PUPPET_IN": "initialize"}, "initialize returned 7"),
    ("a", {"PUPPET_IN": "get_event_info"}, "no metric for the token 'a'"),
    ("nothing", {}, "no metric for the token 'nothing'"),
    ("a", {"PUPPET_IN": "add_counter"}, "cannot measure 'a'"),
    ("a:17", {}, "invalid mode 17"),
    ("a", {"PUPPET_PER": 9}, "run_per is 9"),
    ("a", {"PUPPET_SYNC": 0}, "STRICTLY_SYNC but not PER_THREAD"),
])
def test_a_plugin_that_refuses_stops_the_run(metrihost, token, settings, message):
    done = metrihost("run", "-o", "run", "--plugin", f"{metrihost.plugin('puppet')}={token}",
                     "touch", "ran", env={**settings, "PUPPET_LOG": "log"}, status=125)
    assert "plugin puppet" in done.stderr and message in done.stderr
    assert [path.name for path in metrihost.folder.iterdir()] == ["log"]
    calls = (metrihost.folder / "log").read_text().split()
    assert ("finalize" in calls) == ("initialize" in calls)


def test_no_plugin_is_loaded_from_the_current_folder_unasked(metrihost):
    (metrihost.folder / "libancient.so").write_bytes(metrihost.plugin("ancient").read_bytes())
    metrihost("run", "--plugin", "ancient", "true", status=125, env={"LD_LIBRARY_PATH": "/none"})
    metrihost("run", "--plugin", "libancient.so", "true")
