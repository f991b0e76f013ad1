"""What the kernel, and its perf_event_paranoid, let the user who runs the tests count."""
import os
import pathlib
import re

import pytest

from harness import IS_ROOT

PARANOID = int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text())
# What a count's name ends in: at level 2 an ordinary user gets only its part outside the kernel.
LABEL = "" if IS_ROOT or PARANOID < 2 else ":u"
LINUX = tuple(int(number) for number in re.findall(r"\d+", os.uname().release)[:2])
# Most of these write no PERF_RECORD_READ when a thread ends, so its totals are marked partial.
MAY_WITHHOLD_EXIT_COUNTS = (5, 13) <= LINUX <= (6, 18)

needs_perf = pytest.mark.skipif(not IS_ROOT and PARANOID > 2, reason="perf_event is forbidden")
needs_kernel_counts = pytest.mark.skipif(bool(LABEL), reason="this user may not count the kernel")
needs_exit_counts = pytest.mark.skipif(MAY_WITHHOLD_EXIT_COUNTS,
                                       reason="the kernel may withhold counts at an exit")
needs_root = pytest.mark.skipif(not IS_ROOT, reason="needs root")
