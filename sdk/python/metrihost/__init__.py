"""Mark regions, measure a block's energy, and load recorded runs as pandas frames.

    with metrihost.region("solve"):       # recorded under `metrihost run`
        solve()

    with metrihost.measure() as block:    # needs no `metrihost run`
        solve()
    print(block.joules)

    run = metrihost.load("folder")
"""
import importlib

from ._regions import (Region, attribute, begin, count, current, disable, enable, end, gauge,
                       is_active, iteration, metadata, phase, query, region, reset)

__all__ = ["Campaign", "Error", "Measurement", "Region", "Run", "attribute", "begin", "count",
           "current", "disable", "enable", "end", "gauge", "is_active", "iteration", "load",
           "measure", "metadata", "phase", "query", "region", "reset"]

# Imported at their first use, so that a program that only marks regions starts as fast as before.
_MODULES = {"Error": "_program", "Measurement": "_measure", "measure": "_measure",
            "Campaign": "_stored", "Run": "_stored", "load": "_stored"}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._measure import Measurement, measure
    from ._program import Error
    from ._stored import Campaign, Run, load
else:
    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'metrihost' has no attribute '{name}'")
        return getattr(importlib.import_module(f"metrihost.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
