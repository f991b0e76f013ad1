"""Per-thread and per-process plugins, which run inside the target."""
import json
import os
import shutil
import signal
import subprocess
import time

import pytest

from agent_runs import WORK, about, assert_whole, build, problems, record, thread_totals
from harness import AS_USER, IS_ROOT, SOURCE, Metrihost, metrics, read_samples, totals

KINDS = ["thread strict", "thread sync", "thread event", "thread async",
         "process sync", "process event", "process async"]
BOTH_WAYS = ["thread sync", "process async"]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_follows_threads_and_forks(metrihost, kind):
    _, report = record(metrihost, metrihost.target("burden"), *"spin=50 threads=2 spin=100 end "
                       "children=1 spin=70 children=1 spin=30 end end".split(), kind=kind)
    assert_whole(report, 0.35)
    samples = read_samples(metrihost.folder / "run")["cpu"]
    assert len({sample.scope for sample in samples}) == (5 if "thread" in kind else 3)
    assert len(samples) > 12, "a timeline"
    if "thread" in kind:
        assert thread_totals(report) == [about(s) for s in (0.03, 0.05, 0.07, 0.1, 0.1)]


@pytest.mark.parametrize("kind", ["thread sync", "thread async", "process sync", "process event"])
def test_counts_go_on_across_exec(metrihost, kind):
    antics = metrihost.target("antics")
    script = f"exec {antics} vfork {antics} _exit"
    _, report = record(metrihost, antics, "vfork", "sh", "-c", script, kind=kind)
    assert_whole(report, 3 * WORK)


@pytest.mark.parametrize("how", ["exec", "spawn"])
def test_a_cleared_environment_is_followed(metrihost, how):
    antics = metrihost.target("antics")
    _, report = record(metrihost, antics, how, antics, "work")
    assert_whole(report, 2 * WORK)
    assert len(report["threads"]) == (1 if how == "exec" else 2)


@pytest.mark.parametrize("kind", BOTH_WAYS)
def test_measuring_goes_on_after_a_failed_exec(metrihost, kind):
    junk = metrihost.folder / "junk"
    junk.write_bytes(b"\0junk")
    junk.chmod(0o755)
    _, report = record(metrihost, metrihost.target("antics"), "exec-fails", junk, kind=kind)
    assert_whole(report, 2 * WORK)


def test_every_way_in_which_a_thread_ends(metrihost):
    _, report = record(metrihost, metrihost.target("antics"), "thread-ends", habit="libc")
    assert_whole(report, 4 * WORK)
    assert thread_totals(report)[1:] == [about(WORK)] * 4
    assert "doomed" in [thread["name"] for thread in report["threads"]]


@pytest.mark.parametrize("kind", ["thread sync", "thread async", "process async"])
def test_the_first_thread_may_leave_first(metrihost, kind):
    _, report = record(metrihost, metrihost.target("antics"), "main-leaves", kind=kind)
    assert_whole(report, 2 * WORK)


@pytest.mark.parametrize("policy", ["passive", "active"])
def test_parked_openmp_threads_get_a_last_reading(metrihost, policy):
    program = build(metrihost, "team", """
        #include <time.h>
        int main(void) {
            #pragma omp parallel num_threads(3)
            for (struct timespec t = {0}; t.tv_nsec < 100000000;) {
                for (volatile int i = 0; i < 20000; i++) continue;
                clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
            }
        }""", "-fopenmp")
    _, report = record(metrihost, program, env={"OMP_WAIT_POLICY": policy}, options=["-i", "1s"])
    assert [total > 0.095 for total in thread_totals(report)] == [True] * 3
    assert not metrics(report)["cpu"]["partial"]


def test_a_thread_whose_wait_a_signal_would_end_is_left_asleep_and_marked(metrihost):
    program = build(metrihost, "sleeper", """
        #include <pthread.h>
        #include <unistd.h>
        static void *doze(void *unused) { pause(); _exit(1); }
        int main(void) { pthread_create(&(pthread_t){0}, 0, doze, 0); usleep(200000); }
        """, "-pthread")
    _, report = record(metrihost, program)
    assert "last reading" in metrics(report)["cpu"]["partial"]


def test_no_deadlock_and_a_timeline_in_the_c_library(metrihost):
    _, report = record(metrihost, metrihost.target("antics"), "libc", habit="libc",
                       options=["-i", "1ms"])
    assert report["complete"] and thread_totals(report)[-3:] == [about(5 * WORK)] * 3
    assert metrics(report)["cpu"]["samples"] > 45


def test_no_wait_is_interrupted_and_skipped_readings_are_counted(metrihost):
    _, report = record(metrihost, metrihost.target("antics"), "waits", options=["-i", "100us"])
    cpu = metrics(report)["cpu"]
    assert cpu["samples"] > 3
    assert cpu["samples"] + cpu["missed"] == pytest.approx(cpu["total"] / 100e-6, rel=0.1)


def test_no_wait_in_io_uring_is_cut_short(metrihost):
    if subprocess.run(metrihost.target("ring_waits")).returncode == 77:
        pytest.skip("io_uring is switched off")
    record(metrihost, metrihost.target("ring_waits"), options=["-i", "1ms"])


def test_work_in_the_kernel_has_a_timeline(metrihost):
    _, report = record(metrihost, metrihost.target("antics"), "kernel")
    assert_whole(report, 2 * WORK)
    assert metrics(report)["cpu"]["samples"] > 6


@pytest.mark.parametrize("other_thread", [[], ["walks-libraries"]])
def test_no_deadlock_around_fork(metrihost, other_thread):
    _, report = record(metrihost, "timeout", "-sKILL", "60", metrihost.target("antics"), "forks",
                       *other_thread, habit="libc", options=["-i", "100us"])
    assert report["complete"]


def test_a_reading_leaves_the_signal_stack_alone(metrihost):
    record(metrihost, metrihost.target("antics"), "signal-stack", habit="slow",
           options=["-i", "1ms"])


@pytest.mark.parametrize("antic, status", [("crash-handler", 125), ("cancelled-exec", 0)])
def test_a_program_starts_another_at_a_bad_moment(metrihost, antic, status):
    done, report = record(metrihost, metrihost.target("antics"), antic, "/bin/echo", "started",
                          env={"LD_BIND_NOW": 1}, status=status)
    assert (done.stdout, report["exit_status"]) == ("started\n", 0)


def test_the_programs_signals_are_its_own(metrihost):
    command = [metrihost.target("antics"), "signals"]
    done, report = record(metrihost, *command)
    assert done.stdout == subprocess.run(command, capture_output=True, text=True).stdout
    assert metrics(report)["cpu"]["samples"] > 2  # more than its two ends


def test_without_signals_only_the_ends_are_read(metrihost):
    _, report = record(metrihost, metrihost.target("antics"), "work", options=["--no-signals"])
    assert_whole(report, WORK)
    assert metrics(report)["cpu"]["samples"] == 2


def test_a_slow_plugin_does_not_starve_the_program(metrihost):
    _, report = record(metrihost, metrihost.target("antics"), "work", habit="slow",
                       options=["-i", "1ms"])
    assert metrics(report)["cpu"]["samples"] <= 4


@pytest.mark.parametrize("inner", [False, True])
def test_the_programs_own_preload_works(metrihost, inner):
    library = build(metrihost, "own.so", "int getuid(void) { return 4242; }", "-shared", "-fPIC")
    script = (f"LD_PRELOAD={library} " if inner else "") + "id -ru; id -ru >/dev/null"
    done, report = record(metrihost, "sh", "-c", script,
                          env={} if inner else {"LD_PRELOAD": library})
    assert done.stdout == "4242\n" and report["complete"]
    assert [thread["name"] for thread in report["threads"]].count("id") == 2


def test_a_program_with_address_sanitizer_runs_quietly(metrihost):
    program = build(metrihost, "checked", """
        int main(void) { for (volatile long i = 0; i < 30000000; i++) continue; }
        """, "-fsanitize=address")
    done, report = record(metrihost, program, options=["-q"], env={"ASAN_OPTIONS": ""})
    assert not done.stderr and totals(report)["cpu"] > 0


def test_a_prefix_with_a_space_and_a_colon(metrihost):
    odd = metrihost.folder / "my tools:2"
    shutil.copytree(metrihost.prefix, odd, symlinks=True, ignore=shutil.ignore_patterns("targets"))
    done, report = record(Metrihost(odd, metrihost.folder), "sh", "-c",
                          f"{metrihost.target('antics')} work; echo $LD_PRELOAD")
    os.unlink(done.stdout.strip().split(":")[0])
    assert_whole(report, WORK)


def test_low_descriptors_stay_free_for_the_program(metrihost):
    done, _ = record(metrihost, "ls", "/proc/self/fd", habit="descriptor")
    assert sorted(map(int, done.stdout.split())) == [0, 1, 2, 3, 20]


def test_a_plugin_cannot_use_up_the_programs_descriptors(metrihost):
    _, report = record(metrihost, "prlimit", "--nofile=64", metrihost.target("burden"),
                       "threads=100", "end", "write=1", habit="descriptor", status=125)
    assert report["exit_status"] == 0 and "ulimit -n" in problems(report)


def test_threads_of_a_librarys_constructor_are_followed(metrihost):
    library = build(metrihost, "early.so", """
        #include <pthread.h>
        static void *idle(void *unused) { return 0; }
        __attribute__((constructor)) static void start(void) {
            pthread_t thread;
            pthread_create(&thread, 0, idle, 0);
            pthread_join(thread, 0);
        }""", "-shared", "-fPIC", "-pthread")
    _, report = record(metrihost, "true", env={"LD_PRELOAD": library})
    assert report["complete"] and len(report["threads"]) == 2


def test_prints_stay_out_of_stdout(metrihost):
    done, _ = record(metrihost, "sh", "-c", "echo one; (echo two); /bin/echo three", habit="print")
    assert done.stdout == "one\ntwo\nthree\n"
    for callback in ["constructor", "initialize", "read", "finalize"]:
        assert f"insider: printf in {callback}" in done.stderr


def test_a_plugins_threads_and_children_are_not_measured(metrihost):
    done, report = record(metrihost, metrihost.target("antics"), "work", kind="thread async",
                          habit="shell")
    assert done.stderr.count("insider: shell") == 1
    assert report["complete"] and len(report["threads"]) == 1


def test_a_cpp_plugin_with_static_objects_survives_fork(metrihost):
    library = build(metrihost, "libobjects.so", """
        #include <cstring>
        #include <iostream>
        #include <thread>
        #include <scorep/SCOREP_MetricPlugins.h>
        template <class T> struct holder { static inline T it; };
        static int32_t start() {
            std::cout << "objects: hello" << std::endl;
            holder<std::thread>::it = std::thread([] {}); // ends the process if there is one
            return 0;
        }
        SCOREP_METRIC_PLUGIN_ENTRY(objects) {
            SCOREP_Metric_Plugin_Info info = {1, SCOREP_METRIC_PER_PROCESS, SCOREP_METRIC_SYNC};
            info.initialize = start;
            info.finalize = [] { holder<std::thread>::it.join(); };
            info.get_event_info = [](char *token) {
                return new SCOREP_Metric_Plugin_MetricProperties[2]{{strdup(token)}, {}};
            };
            info.add_counter = [](char *) { return 0; };
            info.get_optional_value = [](int32_t, uint64_t *value) { return *value = 1, true; };
            return info;
        }""", "-std=c++17", "-shared", "-fPIC", f"-I{SOURCE}/sdk/include", compiler="c++")
    done = metrihost("run", "--plugin", f"{library}=one", "--", metrihost.target("burden"),
                     "children=2", "spin=1", "end")
    assert done.stderr.count("objects: hello") == 3 and "terminate" not in done.stderr
    assert not done.stdout


def test_what_was_delivered_survives_a_crash(metrihost):
    _, report = record(metrihost, metrihost.target("antics"), "crash", status=None)
    cpu = metrics(report)["cpu"]
    assert report["exit_status"] == 137 and cpu["partial"] and 0 < cpu["total"] < WORK + 0.01


def test_undelivered_samples_are_reported_as_lost(metrihost):
    _, report = record(metrihost, "sh", "-c", f"{metrihost.target('antics')} crash; true",
                       kind="process async", status=125)
    assert "had not delivered" in problems(report) and not report["complete"]


FAILURES = [("initialize:fail", "initialize returned 1"),
            ("get_event_info:fail", "no metric for the token 'cpu'"),
            ("add_counter:fail", "add_counter failed")]


@pytest.mark.parametrize("habit, words", FAILURES)
def test_a_plugin_that_fails_in_a_later_program_is_a_loss(metrihost, habit, words):
    done, report = record(metrihost, "env", f"INSIDER_HABIT={habit}", "echo", "ran", status=125)
    assert (done.stdout, report["exit_status"]) == ("ran\n", 0) and words in problems(report)


@pytest.mark.parametrize("habit, words", [
    ("initialize:hang", "in initialize"),
    ("add_counter:hang", "in add_counter"),
    ("begin:hang", "in synchronize"),
    ("collect:hang", "in get_all_values"),
])
def test_a_plugin_that_hangs_costs_only_itself(metrihost, habit, words):
    done, report = record(metrihost, metrihost.target("burden"), "touch=500", "usage",
                          kind="thread async", habit=habit, status=125,
                          options=["-e", "page-faults", "--plugin-timeout", "0.5s"])
    assert json.loads(done.stdout) and report["exit_status"] == 0
    assert words in problems(report) and totals(report)["page-faults"] >= 500


def test_waiting_to_store_samples_is_no_hang(metrihost):
    with metrihost.start("run", "-o", "run", "--plugin", f"{metrihost.plugin('puppet')}=count",
                         "--plugin-timeout", "0.4s", "sh", "-c", "echo; read line; true",
                         env={"PUPPET_PER": 1, "PUPPET_SYNC": 3, "PUPPET_COUNT": 50000},
                         stdin=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        recorder.stdin.close()
        time.sleep(0.6)
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait() == 0, recorder.stderr.read()
    assert metrics(metrihost.report())["count"]["samples"] == 50000


def test_a_hang_in_finalize_is_only_a_warning(metrihost):
    _, report = record(metrihost, metrihost.target("antics"), "work", habit="finalize:hang",
                       options=["--plugin-timeout", "0.5s"])
    assert_whole(report, WORK)
    assert "in finalize" in problems(report)


def test_a_crash_names_the_callback(metrihost):
    _, report = record(metrihost, "true", habit="read:crash", status=None)
    assert report["exit_status"] == 134 and "in get_optional_value" in problems(report)


@pytest.fixture
def static(metrihost):
    return build(metrihost, "static", "int main(void) { return 0; }", "-static")


def refusal(metrihost, *arguments, **options):
    done = metrihost("run", "-o", "run", "--plugin", f"{metrihost.plugin('insider')}=cpu",
                     *arguments, status=125, **options)
    assert not (metrihost.folder / "run").exists()
    return done.stderr


@pytest.mark.parametrize("kind", BOTH_WAYS)
@pytest.mark.parametrize("habit, words", FAILURES)
def test_a_plugin_that_fails_at_the_start_stops_the_run(metrihost, kind, habit, words):
    said = refusal(metrihost, "touch", "ran", env={"INSIDER_KIND": kind, "INSIDER_HABIT": habit})
    assert "plugin insider: " in said and words in said
    assert not (metrihost.folder / "ran").exists()


def test_no_refusal_can_come_after_main(metrihost):
    # The plan is made to look unread, so that the next program takes itself for the first.
    script = 'METRIHOST_AGENT=$$${METRIHOST_AGENT#"${METRIHOST_AGENT%%[!0]*}"} ' \
             "INSIDER_HABIT=initialize:fail exec true"
    _, report = record(metrihost, "sh", "-c", script, status=125)
    assert report["exit_status"] == 125


def test_a_static_target_is_refused(metrihost, static):
    script = metrihost.folder / "script"
    script.write_text(f"#! {static} -x\n")
    script.chmod(0o755)
    for command in [static, script]:
        assert "statically linked" in refusal(metrihost, "--", command)


def test_attaching_is_refused(metrihost):
    assert "let metrihost start" in refusal(metrihost, "-p", os.getpid(), "--duration", "1s")


@pytest.mark.skipif(not IS_ROOT, reason="needs a file of another user")
def test_a_setuid_target_is_refused(metrihost):
    if os.statvfs(metrihost.folder).f_flag & os.ST_NOSUID or \
            "NoNewPrivs:\t1" in open("/proc/self/status").read():
        pytest.skip("setuid has no effect here")
    program = shutil.copy("/bin/true", metrihost.folder)
    os.chmod(program, 0o4755)
    assert "setuid" in refusal(metrihost, "--", program, before=AS_USER)


@pytest.mark.parametrize("how", ["exec", "vfork", "spawn"])
def test_a_static_child_is_a_loss(metrihost, static, how):
    _, report = record(metrihost, metrihost.target("antics"), how, static, status=125)
    assert "static is missing from the totals: it is statically linked" in problems(report)
    assert totals(report)["cpu"] == about(WORK)


def test_an_agent_that_never_reports_is_a_loss(metrihost):
    library = build(metrihost, "scrub.so", """
        #include <stdlib.h>
        __attribute__((constructor)) static void scrub(void) { unsetenv("METRIHOST_AGENT"); }
        """, "-shared", "-fPIC")
    _, report = record(metrihost, "true", env={"LD_PRELOAD": library}, status=125)
    assert "never reported" in problems(report)


def test_two_thousand_short_threads(metrihost):
    _, report = record(metrihost, metrihost.target("burden"), *"threads=500 end".split() * 4,
                       before=["prlimit", "--nofile=1024"])
    assert report["complete"] and len(report["threads"]) == 2001


def test_the_command_outlives_its_recorder(metrihost):
    script = f"kill -9 $PPID; sleep 0.1; {metrihost.target('antics')} thread-ends && echo alive"
    done = metrihost("run", "--plugin", f"{metrihost.plugin('insider')}=cpu", "--", "sh", "-c",
                     script, status=-9)
    assert done.stdout == "alive\n" and not done.stderr
