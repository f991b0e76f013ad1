"""A plugin inside the target cannot change what the program does."""
import shutil
import signal
import subprocess

import pytest

from agent_runs import WORK, about, assert_whole, build, problems, record
from harness import AS_USER, SOURCE, metrics, totals, wait_until

TIME_LIMIT = ["timeout", "-sKILL", "60"]


def antics(metrihost, *words, **options):
    command = [metrihost.target("antics"), *words]
    return record(metrihost, *command, before=TIME_LIMIT + options.pop("before", []), **options)


def skip_unless_possible(metrihost, *words):
    if subprocess.run([metrihost.target("antics"), *words], capture_output=True).returncode == 77:
        pytest.skip("this machine cannot restrict a program in that way")


def test_a_handler_writes_while_the_program_is_in_malloc(metrihost):
    _, report = antics(metrihost, "handler-in-malloc", habit="libc", options=["-i", "1ms"])
    assert report["complete"] and metrics(report)["cpu"]["samples"] > 10


@pytest.mark.parametrize("user", [[], AS_USER], ids=["as is", "ordinary user"])
def test_the_state_of_libc_is_the_programs_own(metrihost, user):
    _, report = antics(metrihost, "own-libc", habit="meddle", env={"ANTICS_OWN": "mine"},
                       options=["-i", "1ms"], before=user)
    assert_whole(report, 3 * WORK)
    assert metrics(report)["cpu"]["samples"] > 12
    assert (metrihost.folder / "insider.log").read_text() == "unflushed"


@pytest.mark.parametrize("kind", ["thread sync", "process async"])
def test_setuid_and_fork_find_every_thread(metrihost, kind):
    _, report = antics(metrihost, "thread-lists", kind=kind)
    assert report["complete"]


def test_forks_nested_too_deeply_run_unmeasured(metrihost):
    done, report = antics(metrihost, "nested-forks", 20, status=125)
    assert (done.stdout, report["exit_status"]) == ("deepest\n", 0)
    assert "nested forks" in problems(report) and len(report["threads"]) > 8


def test_another_host_in_the_program_has_its_own_instance(metrihost):
    """As Score-P does, it loads the plugin before main. That aborts if it is initialized twice."""
    host = build(metrihost, "host.so", """
        #include <dlfcn.h>
        #include <stdlib.h>
        #include <scorep/SCOREP_MetricPlugins.h>
        __attribute__((constructor)) static void start(void) {
            SCOREP_Metric_Plugin_Info (*entry)(void) =
                dlsym(dlopen(getenv("PLUGIN"), RTLD_NOW), "SCOREP_MetricPlugin_insider_get_info");
            entry().initialize();
        }""", "-shared", "-fPIC", f"-I{SOURCE}/sdk/include", "-ldl")
    _, report = record(metrihost, "env", f"LD_PRELOAD={host}", metrihost.target("antics"), "work",
                       env={"PLUGIN": metrihost.plugin("insider")})
    assert_whole(report, WORK)


def test_a_static_thread_sanitizer(metrihost):
    if not shutil.which("clang"):
        pytest.skip("needs clang")
    try:
        program = build(metrihost, "checked", """
            #include <pthread.h>
            static void *spin(void *unused) {
                for (volatile long i = 0; i < 3000000; i++) continue;
                return 0;
            }
            int main(void) {
                pthread_t thread;
                return pthread_create(&thread, 0, spin, 0) || pthread_join(thread, 0);
            }""", "-fsanitize=thread", "-pthread", compiler="clang")
        subprocess.run(program, check=True)
    except subprocess.CalledProcessError:
        pytest.skip("ThreadSanitizer does not work here")
    _, report = record(metrihost, program, habit="meddle", options=["-i", "1ms"])
    assert report["complete"] and len(report["threads"]) >= 2


def test_a_program_that_forbids_the_time_stamp_counter(metrihost):
    skip_unless_possible(metrihost, "no-tsc")
    _, report = antics(metrihost, "no-tsc")
    assert_whole(report, 2 * WORK)
    assert metrics(report)["cpu"]["samples"] > 6


@pytest.mark.parametrize("how", [[], ["by-syscall"]])
def test_the_agent_withdraws_before_seccomp(metrihost, how):
    skip_unless_possible(metrihost, "seccomp")
    done, report = antics(metrihost, "seccomp", *how, options=["-i", "1ms"], status=125)
    assert (done.stdout, report["exit_status"]) == ("done\n", 0)
    assert "seccomp" in problems(report) and totals(report)["cpu"] == about(WORK)


def test_ticks_need_no_room_on_small_stacks(metrihost):
    _, report = antics(metrihost, "small-stacks", env={"LD_BIND_NOW": 1})
    assert_whole(report, 2 * WORK)
    assert metrics(report)["cpu"]["samples"] > 6


@pytest.mark.parametrize("habit, words", [
    ("constructor:hang", "hung for 0.3 s (--plugin-timeout) in its library's constructor"),
    ("constructor:exit", "an exception in its library's constructor"),
    ("initialize:exit", "an exception in initialize"),
    ("end:crash", "an exception in synchronize"),
])
def test_the_program_goes_on_without_a_plugin_that_does_not_return(metrihost, habit, words):
    script = f"INSIDER_HABIT={habit} {metrihost.target('antics')} loads-library && echo ran"
    done, report = record(metrihost, "sh", "-c", script, options=["--plugin-timeout", "0.3s"],
                          before=TIME_LIMIT, status=125)
    assert (done.stdout, report["exit_status"]) == ("ran\n", 0) and words in problems(report)


@pytest.mark.parametrize("loop", [
    ["bash", "-c", "echo; read line; for i in {1..60}; do /bin/true; done; echo > done"],
    ["/usr/bin/python3", "-c", "import os; print(flush=True); input()\n"
     "for i in range(60):\n"
     "    os.waitpid(os.posix_spawn('/bin/true', ['true'], {}), 0); os.system(':')\n"
     "open('done', 'w')"]], ids=["fork", "spawn"])
def test_children_wait_for_a_stopped_recorder_only_once(metrihost, loop):
    with metrihost.start("run", "--plugin", f"{metrihost.plugin('insider')}=cpu", "--", *loop,
                         stdin=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        try:
            recorder.stdin.write("\n")
            recorder.stdin.flush()
            wait_until((metrihost.folder / "done").exists)
        finally:
            recorder.send_signal(signal.SIGCONT)
        recorder.communicate()


def test_threads_that_are_gone_leave_no_memory_behind(metrihost):
    program = build(metrihost, "many", """
        #include <pthread.h>
        #include <stdio.h>
        static void *idle(void *unused) { return 0; }
        int main(void) {
            for (int round = 0; round < 2; round++) {
                pthread_t thread;
                for (int i = 0; i < 500; i++)
                    pthread_create(&thread, 0, idle, 0), pthread_join(thread, 0);
                long kib = 0;
                char line[256];
                for (FILE *file = fopen("/proc/self/smaps_rollup", "r"); fgets(line, 256, file);)
                    sscanf(line, "Anonymous: %ld", &kib);
                printf("%ld ", kib);
            }
        }""", "-pthread")
    done, _ = record(metrihost, program)
    before, after = map(int, done.stdout.split())
    assert before > 0 and after - before < 300
