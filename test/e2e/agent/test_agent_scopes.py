"""What a plugin inside the target measures: the machine, a process, or one program's own data."""
import sys

import pytest

from agent_runs import WORK, assert_whole, build, problems, record
from harness import BUILD, SOURCE, metrics, totals

every_manner = pytest.mark.parametrize("manner", [{}, {"WALLPLUG_IS_CAREFUL": 1}],
                                       ids=["careless", "careful"])


def wallplug(metrihost, manner):
    """The options and the environment for it."""
    (metrihost.folder / "joules").touch()
    return (["--plugin", f"{metrihost.plugin('wallplug')}=plug"],
            {"WALLPLUG_FILE": metrihost.folder / "joules", **manner})


@every_manner
def test_joules_are_not_summed_over_processes(metrihost, manner):
    options, env = wallplug(metrihost, manner)
    done = metrihost("run", "-o", "run", *options, "--", "sh", "-c",
                     "sh -c 'head -c 50 /dev/zero >> joules; true'; true", env=env)
    report = metrihost.report()
    assert totals(report)["plug"] == 50 and not metrics(report)["plug"]["partial"]
    assert done.stderr.count("wallplug: responsible") == 1 and not report["problems"]


@every_manner
def test_joules_are_not_summed_over_a_nodes_ranks(metrihost, manner):
    options, env = wallplug(metrihost, manner)
    script = """echo >> started; until [ $(wc -l < started) = 4 ]; do sleep 0.02; done
                [ $PMI_RANK = 2 ] && head -c 10 /dev/zero >> joules
                until [ -s joules ]; do sleep 0.02; done"""
    ranks = [metrihost.start("run", "-o", "run", *options, "--", "sh", "-c", script,
                             env={**env, "PMI_RANK": rank, "PMI_SIZE": 4, "MPI_LOCALNRANKS": 4})
             for rank in range(4)]
    printed = "".join(rank.communicate(timeout=60)[1] for rank in ranks)
    assert [rank.returncode for rank in ranks] == [0] * 4, printed
    report = metrihost.report()
    assert totals(report)["plug"] == 10 and not metrics(report)["plug"]["partial"]
    assert printed.count("wallplug: responsible") == 1 and report["complete"]


@pytest.mark.parametrize("is_last", [False, True], ids=["ends-first", "ends-last"])
def test_joules_are_partial_if_their_rank_ends_before_another(metrihost, is_last):
    options, env = wallplug(metrihost, {})
    early = "until [ -e 0 -a -e 1 ]; do sleep 0.02; done; touch gone"
    late = "until [ -e gone ]; do sleep 0.02; done; sleep 0.4; head -c 10 /dev/zero >> joules"
    ranks = []
    for rank, script in enumerate([late, early] if is_last else [early, late]):
        ranks.append(metrihost.start(
            "run", "-o", "run", *options, "--", "sh", "-c", f"touch {rank}; {script}",
            env={**env, "PMI_RANK": rank, "PMI_SIZE": 2, "MPI_LOCALNRANKS": 2}))
        if rank == 0:
            assert any("wallplug: responsible" in line for line in ranks[0].stderr)
    printed = "".join(rank.communicate(timeout=60)[1] for rank in ranks)
    assert [rank.returncode for rank in ranks] == [0, 0], printed
    plug = metrics(metrihost.report())["plug"]
    assert (plug["total"], bool(plug["partial"])) == ((10, False) if is_last else (0, True))


def test_joules_are_partial_if_their_thread_ends_before_its_process(metrihost):
    options, env = wallplug(metrihost, {})
    program = """import ctypes, threading, time
threading.Thread(target=time.sleep, args=[0.4]).start()
ctypes.CDLL(None).pthread_exit(None)"""
    metrihost("run", "-o", "run", *options, "--", sys.executable, "-c", program, env=env)
    assert "stopped before the run ended" in metrics(metrihost.report())["plug"]["partial"]


def test_joules_are_whole_across_exec(metrihost):
    options, env = wallplug(metrihost, {})
    metrihost("run", "-o", "run", *options, "--", "env", "sh", "-c",
              "sleep 0.2; head -c 7 /dev/zero >> joules; true", env=env)
    plug = metrics(metrihost.report())["plug"]
    assert plug["total"] == 7 and not plug["partial"]


@pytest.mark.parametrize("kind", ["process sync", "process event"])
def test_a_process_has_a_timeline_while_its_first_thread_waits(metrihost, kind):
    _, report = record(metrihost, metrihost.target("antics"), "waits-for-thread", kind=kind)
    assert_whole(report, 5 * WORK)
    assert metrics(report)["cpu"]["samples"] > 12


def test_a_process_is_whole_if_it_ends_on_another_thread(metrihost):
    _, report = record(metrihost, metrihost.target("antics"), "main-leaves", kind="process sync")
    assert_whole(report, 2 * WORK)


@pytest.mark.parametrize("wrapper", [["env"], ["nice"], ["sh", "-c", '"$@"; /bin/true', "sh"]])
def test_a_token_that_only_the_wrapped_program_has(metrihost, wrapper):
    _, report = record(metrihost, *wrapper, metrihost.target("antics"), "work", token="only:antics")
    assert_whole(report, WORK)
    assert not report["problems"]


def test_a_token_that_no_program_has_is_a_loss(metrihost):
    _, report = record(metrihost, "env", "true", token="only:antics", status=125)
    assert "'only:antics' in any program" in problems(report)


def test_a_child_that_starts_as_the_duration_ends_is_no_loss(metrihost):
    """The preloaded library holds the child up, before the agent, until the run is over."""
    slow = build(metrihost, "slow.so", """
        #include <unistd.h>
        __attribute__((constructor)) static void dawdle(void) { usleep(400000); }
        """, "-shared", "-fPIC")
    _, report = record(metrihost, "sh", "-c", f"LD_PRELOAD={slow} /bin/true; true",
                       options=["--duration", "0.2s"])
    assert not report["problems"]


def plugin_that_reads(metrihost, name, expression, *flags, before="", per="PER_THREAD"):
    return build(metrihost, f"lib{name}.so", f"""
        #define _GNU_SOURCE
        #include <stdlib.h>
        #include <string.h>
        #include <scorep/SCOREP_MetricPlugins.h>
        {before}
        static uint64_t (*now)(void);
        static void set_clock(uint64_t (*clock)(void)) {{ now = clock; }}
        static int32_t start(void) {{ return 0; }}
        static void stop(void) {{}}
        static int32_t add(char *name) {{ return 0; }}
        static SCOREP_Metric_Plugin_MetricProperties *describe(char *token) {{
            SCOREP_Metric_Plugin_MetricProperties *list = calloc(2, sizeof *list);
            list->name = strdup(token);
            return list;
        }}
        static uint64_t collect(int32_t id, SCOREP_MetricTimeValuePair **pairs) {{
            *pairs = malloc(sizeof **pairs);
            **pairs = (SCOREP_MetricTimeValuePair){{now(), {expression}}};
            return 1;
        }}
        SCOREP_METRIC_PLUGIN_ENTRY({name}) {{
            return (SCOREP_Metric_Plugin_Info){{
                1, SCOREP_METRIC_{per}, SCOREP_METRIC_ASYNC_EVENT, .initialize = start,
                .finalize = stop, .get_event_info = describe, .add_counter = add,
                .set_clock_function = set_clock, .get_all_values = collect}};
        }}""", "-shared", "-fPIC", f"-I{SOURCE}/sdk/include", *flags)


def total_of(metrihost, plugin, *command):
    return totals(metrihost.record("--plugin", f"{plugin}=value", "--", *command))["value"]


def test_a_plugin_finds_the_programs_symbols(metrihost):
    plugin = plugin_that_reads(metrihost, "peek", '*(long *)dlsym(RTLD_DEFAULT, "steps")', "-ldl",
                               before="#include <dlfcn.h>")
    program = build(metrihost, "app", "long steps; int main(void) { steps = 42; }", "-rdynamic")
    assert total_of(metrihost, plugin, program) == 42


def test_a_plugin_that_the_program_links_shares_its_data(metrihost):
    plugin = plugin_that_reads(metrihost, "linked", "steps", before="long steps;")
    program = build(metrihost, "app", "extern long steps; int main(void) { steps = 42; }", plugin)
    assert total_of(metrihost, plugin, program) == 42


def test_mallinfo_tells_of_the_programs_heap(metrihost):
    plugin = plugin_that_reads(metrihost, "heap", "mallinfo().hblkhd", "-w",
                               before="#include <malloc.h>")
    program = build(metrihost, "app", """
        #include <stdlib.h>
        int main(void) { void *volatile kept = malloc(50000000); }""")
    assert total_of(metrihost, plugin, program) == pytest.approx(50e6, rel=0.01)


@pytest.mark.skipif(not (BUILD / "tree/lib/metrihost/libmetrihost_papi.so").exists(),
                    reason="built without PAPI")
@pytest.mark.parametrize("per", ["PER_THREAD", "PER_HOST"])
def test_a_plugin_may_call_papi_without_linking_it(metrihost, per):
    plugin = plugin_that_reads(
        metrihost, "borrower", "PAPI_get_real_usec() + !pfm_strerror(0)", per=per,
        before="#include <papi.h>\n#include <perfmon/pfmlib.h>\n"
        "__attribute__((constructor)) static void init(void)\n"
        "{ PAPI_library_init(PAPI_VER_CURRENT); }")
    assert total_of(metrihost, plugin, "sh", "-c", "(sleep 0.1); true") > 50000
