"""The recorder leaves a limited address space to the rings of the command's threads."""
import pytest

from harness import SANITIZE


@pytest.mark.skipif(bool(SANITIZE), reason="a sanitizer takes terabytes of address space")
def test_the_recorders_threads_reserve_little(metrihost):
    status = metrihost("run", "-q", "-o", "run", "sh", "-c", "grep VmSize /proc/$PPID/status")
    assert int(status.stdout.split()[1]) < 64 << 10  # KiB; one more malloc arena would exceed it
