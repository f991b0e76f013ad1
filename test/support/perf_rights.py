"""What kernel.perf_event_paranoid lets the user who runs the tests count."""
import pathlib

import pytest

from harness import IS_ROOT

PARANOID = int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text())
# What a count's name ends in: at level 2 an ordinary user gets only its part outside the kernel.
LABEL = "" if IS_ROOT or PARANOID < 2 else ":u"

needs_perf = pytest.mark.skipif(not IS_ROOT and PARANOID > 2, reason="perf_event is forbidden")
needs_kernel_counts = pytest.mark.skipif(bool(LABEL), reason="this user may not count the kernel")
needs_root = pytest.mark.skipif(not IS_ROOT, reason="needs root")
