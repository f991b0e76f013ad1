"""Reads each export with a reader that is not ours, into one shape."""
import collections
import csv
import json
import subprocess

import bt2

from harness import BUILD, SOURCE

FORMATS = ["csv", "json", "perfetto", "ctf"]
SCHEMA = SOURCE / "host/export/perfetto"

# `time` is in trace nanoseconds; `stored` is an int or a float, or text that parses as either.
Value = collections.namedtuple("Value", "metric time stored tid quality restart")
Call = collections.namedtuple("Call", "name begin end tid attributes partial")
Export = collections.namedtuple("Export", "values calls")


def csv_rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, strict=True))


def number(text):
    return int(text) if text.lstrip("-").isdigit() else float(text)


def read_csv(path):
    export = Export([], [])
    for row in csv_rows(path):
        time, tid = int(row["time_ns"]), int(row["tid"]) if row["tid"] else None
        if row["kind"] == "sample":
            export.values.append(Value(row["name"], time, number(row["stored"]), tid,
                                       row["quality"], row["restart"] == "1"))
        else:
            export.calls.append(Call(
                row["name"], time, time + int(row["stored"]) if row["stored"] else None, tid,
                json.loads(row["attributes"] or "{}"), row["quality"] == "partial"))
    return export


def strict_json(path):
    def refuse(word):
        raise ValueError(f"{word} is not JSON")
    return json.loads(path.read_text(encoding="utf-8"), parse_constant=refuse)


def read_json(path):
    data = strict_json(path)
    series = {entry["id"]: entry for entry in data["series"]}
    return Export(
        [Value(sample["metric"], sample["time_ns"], number(str(sample["stored"])),
               series[sample["series"]]["tid"], series[sample["series"]]["quality"] or "",
               sample.get("restart", False)) for sample in data["samples"]],
        [Call(call["name"], call["time_ns"],
              None if call["duration_ns"] is None else call["time_ns"] + call["duration_ns"],
              call["tid"], call["attributes"], call.get("partial", False))
         for call in data["regions"]])


def packets(path):
    """What `protoc --decode` prints, as dictionaries; a repeated field is a list."""
    with open(path, "rb") as file:
        text = subprocess.run(["protoc", "--decode=perfetto.Trace", "perfetto.proto"], cwd=SCHEMA,
                              stdin=file, capture_output=True, text=True, check=True).stdout
    stack = [{}]
    for line in map(str.strip, text.splitlines()):
        key, _, value = line.partition(" ")
        if key == "}":
            stack.pop()
        elif value == "{":
            stack.append({})
            if key in ("packet", "clocks", "debug_annotations"):
                stack[-2].setdefault(key, []).append(stack[-1])
            else:
                stack[-2][key] = stack[-1]
        elif value.startswith('"'):
            stack[-1][key[:-1]] = value[1:-1].encode().decode("unicode_escape").encode(
                "latin-1").decode()
        else:
            parse = float if "double" in key else str if value.isupper() else int
            stack[-1][key[:-1]] = parse(value)
    return stack[0]["packet"]


def tracks(all_packets):
    return {packet["track_descriptor"]["uuid"]: packet["track_descriptor"]
            for packet in all_packets if "track_descriptor" in packet}


def read_perfetto(path):
    export, all_packets = Export([], []), packets(path)
    by_uuid, open_calls = tracks(all_packets), collections.defaultdict(list)
    for packet in filter(lambda packet: "track_event" in packet, all_packets):
        event, time = packet["track_event"], packet["timestamp"]
        track = by_uuid[event["track_uuid"]]
        notes = {note.pop("name"): note.popitem()[1] for note in event.get("debug_annotations", [])}
        if event["type"] == "TYPE_COUNTER":
            name, _, quality = track["name"].partition(" (")
            stored = event.get("counter_value", event.get("double_counter_value"))
            tid = by_uuid.get(track.get("parent_uuid"), {}).get("thread", {}).get("tid")
            export.values.append(Value(name, time, notes.get("stored", stored), tid, quality,
                                       "restart" in notes))
        elif event["type"] == "TYPE_SLICE_BEGIN":
            partial = notes.pop("quality", "") == "partial"
            open_calls[track["uuid"]].append(
                Call(event["name"], time, None, track.get("thread", {}).get("tid"), notes, partial))
        else:
            export.calls.append(open_calls[track["uuid"]].pop()._replace(end=time))
    export.calls.extend(call for calls in open_calls.values() for call in calls)
    return export


def plain(fields):
    return {name: str(field) if isinstance(field, bt2._StringFieldConst)
            else float(field) if isinstance(field, bt2._RealFieldConst) else int(field)
            for name, field in (fields or {}).items()}


Event = collections.namedtuple("Event", "name time wall_time owner context payload")


def ctf_events(path):
    return [Event(message.event.name, message.default_clock_snapshot.value,
                  message.default_clock_snapshot.ns_from_origin,
                  plain(message.event.common_context_field),
                  plain(message.event.specific_context_field), plain(message.event.payload_field))
            for message in bt2.TraceCollectionMessageIterator(str(path))
            if isinstance(message, bt2._EventMessageConst)]


def read_ctf(path):
    export, names, open_calls = Export([], []), {}, collections.defaultdict(list)
    for name, time, _, owner, context, payload in ctf_events(path):
        tid = owner["tid"] if owner["tid"] >= 0 else None
        if name == "metrihost:series":
            names[payload["field"]] = payload["metric"]
        elif name == "metrihost:region_begin":
            attributes, partial = json.loads(payload["attributes"]), bool(payload["quality"])
            open_calls[tid].append(Call(payload["name"], time, None, tid, attributes, partial))
        elif name == "metrihost:region_end":
            export.calls.append(open_calls[tid].pop()._replace(end=time))
        else:
            export.values.extend(
                Value(names[field], time, stored, tid, context["quality"], bool(context["restart"]))
                for field, stored in payload.items())
    export.calls.extend(call for calls in open_calls.values() for call in calls)
    return export


def exported(metrihost, format, *arguments, run="run", **options):
    """Exports to out.FORMAT, and reads that."""
    metrihost("export", run, "--format", format, "-o", f"out.{format}", *arguments, **options)
    read = {"csv": read_csv, "json": read_json, "perfetto": read_perfetto, "ctf": read_ctf}[format]
    return read(metrihost.folder / f"out.{format}")


def long_run(metrihost, ticks, threads=0, calls=0):
    """Writes "run", with four counters for it and for each thread."""
    subprocess.run([BUILD / "bench/long_trace", metrihost.folder / "run",
                    *map(str, (ticks, threads, calls))], check=True)
