"""Reads regions back: the tree from a report, and the timeline with OTF2's own reader."""
import collections

import otf2

Call = collections.namedtuple("Call", "path begin end location region attributes")


def tree(report):
    return {"/".join(region["path"]): region for region in report["regions"]}


def calls(report):
    return {path: region["calls"] for path, region in tree(report).items()}


def complaints(report):
    return [problem["text"] for problem in report["problems"] if problem["source"] == "regions"]


def timeline(run):
    """The calls in the order in which they began. Checks that every Enter has its Leave."""
    stacks, found = collections.defaultdict(list), []
    with otf2.reader.open(str(run / "traces.otf2")) as trace:
        for location, event in trace.events:
            stack = stacks[location]
            if isinstance(event, otf2.events.Enter):
                path = (found[stack[-1]].path + "/" if stack else "") + event.region.name
                attributes = {key.name: value for key, value in (event.attributes or {}).items()
                              if key.name != "metrihost::cpu_ns"}
                stack.append(len(found))
                found.append(Call(path, event.time, None, location, event.region, attributes))
            elif isinstance(event, otf2.events.Leave):
                index = stack.pop()
                assert found[index].region is event.region and found[index].begin <= event.time
                found[index] = found[index]._replace(end=event.time)
    assert not any(stacks.values())
    return found
