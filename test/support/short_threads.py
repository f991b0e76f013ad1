"""The threads that have no location, as python3-otf2 finds them."""
import json

import otf2


def read_short_threads(run):
    """By id, each with its totals under their metrics' names; and the number of locations."""
    threads = {}
    with otf2.reader.open(str(run / "traces.otf2")) as trace:
        facts = list(trace.definitions.location_group_properties)
        started = {fact.location_group: int(fact.value) for fact in facts
                   if fact.name == "metrihost::started"}
        for fact in facts:
            if not fact.name.startswith("metrihost::short_threads#"):
                continue
            listed, zero = json.loads(fact.value), started[fact.location_group]
            names = [note["metric"] for note in listed["series"]]
            for thread in listed["threads"]:
                threads[thread["tid"]] = {**thread, **dict(zip(names, thread["totals"])),
                                          "start": zero + thread["start_ns"],
                                          "end": zero + thread["end_ns"]}
        return threads, len(trace.definitions.locations)
