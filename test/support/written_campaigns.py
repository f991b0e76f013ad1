"""Writes campaign folders of any shape, from the values of their runs."""
import json

from stored_campaigns import block_order


def write(folder, values, parameters=None, machine=None, units=None):
    """`values` has, by configuration and then by metric, a value for each block."""
    names = list(values)
    blocks = len(values[names[0]]["seconds"])
    plan = {"runs": blocks, "seed": 3, "confidence": 0.95, "configurations": [
        {"name": name, "command": "app", "parameters": (parameters or {}).get(name, {}),
         "baseline": 0} for name in names]}
    log = [{"kind": "start", "machine": machine or {"kernel": "6.1"}}]
    for block in range(blocks):
        for name in (names[index] for index in block_order(3, block, len(names))):
            log.append({"kind": "run", "run": len(log), "block": block + 1, "configuration": name,
                        "status": "ok", "meter": "package-0",
                        "units": {"energy": "J", "seconds": "s", **(units or {})},
                        "values": {key: runs[block] for key, runs in values[name].items()}})
    folder.mkdir(exist_ok=True)
    (folder / "plan.json").write_text(json.dumps({"format": 1, "plan": plan}))
    (folder / "log.jsonl").write_text("".join(json.dumps(entry) + "\n" for entry in log))
    return folder


def noisy(random, mean, count=10, share=0.03):
    return [mean * random.lognormvariate(0, share) for _ in range(count)]


def sweep(folder, random, commands=("old", "new")):
    """More threads are always faster, and four take the least energy."""
    values, parameters = {}, {}
    for place, command in enumerate(commands):
        for threads, joules in {1: 200, 2: 140, 4: 110, 8: 130, 16: 170}.items():
            name = f"{command} threads={threads}"
            parameters[name] = {"threads": str(threads)}
            values[name] = {"energy": noisy(random, joules * 0.8**place), "tokens": [50] * 10,
                            "seconds": noisy(random, (1 + 8 / threads) * 0.6**place, share=0.01)}
    return write(folder, values, parameters)
