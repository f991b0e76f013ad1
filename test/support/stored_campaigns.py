"""Writes campaign folders with known values."""
import json

A, B = [100, 102, 98, 101, 99], [90, 93, 88, 92, 89]
MASK = 2**64 - 1


def splitmix(state):
    while True:
        state = bits = (state + 0x9E3779B97F4A7C15) & MASK
        bits = ((bits ^ bits >> 30) * 0xBF58476D1CE4E5B9) & MASK
        bits = ((bits ^ bits >> 27) * 0x94D049BB133111EB) & MASK
        yield bits ^ bits >> 31


def block_order(seed, block, count):
    """Format 1 fixes this: stored campaigns are resumed and read by it."""
    numbers = splitmix(next(splitmix(next(splitmix(seed)) ^ block)))
    order = []
    for index in range(count):
        place = (next(numbers) >> 32) * (index + 1) >> 32
        order.append(index)
        order[index], order[place] = order[place], index
    return order


def store(metrihost, joules, seconds=None, before=(), after=(), **in_each_run):
    """Writes a folder in format 1, with the first name as the baseline. None is a failed run."""
    names = list(joules)
    blocks = len(joules[names[0]])
    plan = {"runs": blocks, "seed": 3, "confidence": 0.95, "configurations": [
        {"name": name, "command": name, "parameters": {}, "baseline": 0} for name in names]}
    runs = []
    for block in range(blocks):
        for name in (names[index] for index in block_order(3, block, len(names))):
            energy = joules[name][block]
            runs.append({
                "kind": "run", "run": len(runs) + 1, "block": block + 1, "configuration": name,
                "meter": "package-0", **in_each_run,
                **({"status": "ok"} if energy else {"status": "failed", "reason": "exit status 3"}),
                "values": {"energy": energy or 1, "seconds": seconds[name] if seconds else 2}})
    folder = metrihost.folder / "run"
    folder.mkdir()
    (folder / "plan.json").write_text(json.dumps({"format": 1, "plan": plan}))
    (folder / "log.jsonl").write_text("".join(json.dumps(entry) + "\n"
                                              for entry in [*before, *runs, *after]))
    return metrihost.report()
