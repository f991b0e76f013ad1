"""A reading that was taken is in the total, whatever became of its sample."""
import signal
import time

import pytest

from harness import metrics, read_samples

PER_THREAD, PER_PROCESS, PER_HOST = 0, 1, 2
SYNC, ASYNC_EVENT, ASYNC = 1, 2, 3
UINT64, DOUBLE = 1, 2


def start(metrihost, count, command, **settings):
    env = {f"GIVER_{key.upper()}": value for key, value in settings.items()}
    return metrihost.start("run", "-q", "-o", "run", "-i", "1ms", "--plugin",
                           f"{metrihost.plugin('giver')}={count}", *command,
                           env={**env, "GIVER_LOG": metrihost.folder / "given"})


def check_total(metrihost):
    given = sum(map(int, (metrihost.folder / "given").read_text().split()))
    metric = metrics(metrihost.report())["0"]
    assert metric["total"] == given > 0 and not metric["partial"]
    return given


@pytest.mark.parametrize("per, kind", [(PER_HOST, UINT64), (PER_THREAD, DOUBLE),
                                       (PER_PROCESS, UINT64)])
def test_a_full_ring_costs_no_relative_value(metrihost, per, kind):
    busy = "echo; while [ ! -e done ]; do :; done"
    with start(metrihost, 400, ["bash", "-c", busy], per=per, type=kind) as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        time.sleep(0.6)
        recorder.send_signal(signal.SIGCONT)
        (metrihost.folder / "done").touch()
        assert recorder.wait(30) == 0, recorder.stderr.read()
    check_total(metrihost)


@pytest.mark.parametrize("sync, ahead", [(ASYNC, 0), (ASYNC, 300_000_000),
                                         (ASYNC_EVENT, 300_000_000)])
def test_a_sample_taken_as_the_plugin_is_asked_counts(metrihost, sync, ahead):
    with start(metrihost, 1, ["sleep", "0.2"], sync=sync, ahead=ahead) as recorder:
        assert recorder.wait(30) == 0, recorder.stderr.read()
    given = check_total(metrihost)
    assert sum(sample.value for sample in read_samples(metrihost.folder / "run")["0"]) == given
