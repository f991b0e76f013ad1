"""Runs each bench_NAME.py, or those named. Each has a main(folder) that prints its rows."""
import importlib
import pathlib
import sys
import tempfile

HERE = pathlib.Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "support"))

known = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
known.sort(key=lambda name: (name != "lockstep", name != "record"))
for name in sys.argv[1:] or known:
    if name not in known:
        sys.exit(f"no benchmark '{name}'; there are: {' '.join(known)}")
    module = importlib.import_module(f"bench_{name}")
    print(f"\n== {name}: {module.__doc__.splitlines()[0]}", flush=True)
    with tempfile.TemporaryDirectory(prefix="metrihost-bench-") as folder:
        module.main(pathlib.Path(folder))
