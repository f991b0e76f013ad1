import os
import pathlib
import resource
import shutil
import signal
import tempfile
import zlib

import pytest

from harness import BUILD, COMMIT, Metrihost

# Mocks are preloaded before the sanitizer's runtime, and its guess at where a loaded plugin keeps
# thread-local data can crash it.
os.environ.setdefault("ASAN_OPTIONS", "verify_asan_link_order=0:intercept_tls_get_addr=0")
# otf2-print and python3-otf2 open a file for each location, and a login's soft limit is 1,024.
resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
# Under nohup or a script's `&` these are ignored, and metrihost would inherit and respect that.
for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.SIG_DFL)
for variable in [name for name in os.environ if name.startswith(("SCOREP_", "METRIHOST_RANK"))]:
    del os.environ[variable]


def pytest_collection_modifyitems(items):
    """TEST_SHARE=N runs one test in N. Each commit picks others."""
    share = int(os.environ.get("TEST_SHARE", 1))
    items[:] = [item for item in items if zlib.crc32((COMMIT + item.nodeid).encode()) % share == 0]


@pytest.fixture(scope="session")
def prefix():
    """The installed tree, moved to where an ordinary user can run it."""
    with tempfile.TemporaryDirectory(prefix="metrihost-prefix-") as name:
        folder = pathlib.Path(name)
        shutil.copytree(BUILD / "tree", folder, symlinks=True, dirs_exist_ok=True)
        if (BUILD / "fixtures").exists():
            shutil.copytree(BUILD / "fixtures", folder / "fixtures", symlinks=True)
        folder.chmod(0o755)
        (folder / "leaks").write_text("leak:libpapi.so\n")  # it never frees its tables
        os.environ["LSAN_OPTIONS"] = f"suppressions={folder}/leaks:print_suppressions=0"
        yield folder


@pytest.fixture
def folder():
    """A working folder that an ordinary user can write to, unlike pytest's tmp_path."""
    with tempfile.TemporaryDirectory(prefix="metrihost-test-") as name:
        os.chmod(name, 0o777)
        yield pathlib.Path(name)


@pytest.fixture
def metrihost(prefix, folder):
    return Metrihost(prefix, folder)
