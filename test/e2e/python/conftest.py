import importlib
import sys

import pytest

from python_runs import package_path


@pytest.fixture(scope="session")
def package(prefix):
    """The installed package, in pytest's own process, which then imports pandas only once."""
    sys.path.insert(0, str(package_path(prefix)))
    return importlib.import_module("metrihost")
