"""What the tests of the rapl, hwmon and nvml plugins share."""
import json

import otf2
import pytest

from harness import IS_ROOT


def measure(machine, joules, events="energy", user=(), seconds=0.05, **options):
    return machine.metrihost.record("-e", events, "--", *machine.consume(joules, seconds),
                                    before=[*machine.before, *user], **options)


def domains(report):
    """{name: (joules, in_total)}"""
    return {domain["name"]: (domain["joules"], domain["in_total"])
            for domain in report["energy"]["domains"]}


def assert_total(report, joules):
    assert report["energy"]["valid"]
    assert report["energy"]["joules"] == pytest.approx(joules, abs=1e-9)


def stored(machine):
    """The facts of the run and the notes on its series, as another reader sees them."""
    facts, series = {}, {}
    with otf2.reader.open(str(machine.metrihost.folder / "run/traces.otf2")) as trace:
        for fact in trace.definitions.location_group_properties:
            facts[fact.name.removeprefix("metrihost::")] = fact.value
        for note in trace.definitions.location_properties:
            if note.name.startswith("metrihost::series"):
                series[json.loads(note.value)["metric"]] = json.loads(note.value)
    return facts, series


def marks(machine, metric="energy"):
    notes = stored(machine)[1][metric]
    return {mark: notes[mark] for mark in ("estimate", "partial", "invalid") if mark in notes}


def refusal(machine, events="energy", user=()):
    """What metrihost says when it stops before the command starts."""
    done = machine.metrihost("run", "-e", events, "--", "touch", "started", status=125,
                             before=[*machine.before, *user])
    assert not (machine.metrihost.folder / "started").exists()
    return done.stderr


# Root reads any file, and so does the owner of a user namespace.
needs_another_user = pytest.mark.skipif(not IS_ROOT, reason="only root can become another user")
