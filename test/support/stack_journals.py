"""Writes journals with call stacks, from host/common/records.h, for `metrihost recover`."""
import struct

MS = 10**6
S = 10**9
START = 1000 * S
PERIOD = 10 * MS
CUT, IN_KERNEL = 1, 2
PER_THREAD, PER_HOST, PER_RUN = 0, 2, 4
IN_ENERGY_TOTAL = 1 | 2 | 4
RECORDER, STACKS, METRICS = 0, 1, 2


def record(kind, layout="", *fields, texts=(), flags=0):
    body = struct.pack("=" + layout, *fields) + b"".join(text.encode() + b"\0" for text in texts)
    body += bytes(-len(body) % 8)
    return struct.pack("IHH", 8 + len(body), kind, flags) + body


def block(producer, records, time):
    body = b"".join(records)
    body = struct.pack("IIQ", producer, len(body), time) + body
    checksum = 0xcbf29ce484222325
    for (word,) in struct.iter_unpack("Q", body):
        checksum = (checksum ^ word) * 0x100000001b3 % 2**64
        checksum ^= checksum >> 32
    return struct.pack("Q", checksum) + body


class Journal:
    """Times are nanoseconds after START. A fact's dots are written as double underscores."""

    def __init__(self, seconds, **facts):
        self.end = START + int(seconds * S)
        facts = {"target": "command", "argument": "app", "machine__hostname": "alpha",
                 "started": START, "ended": self.end, "exit_status": 0, "finished": 1,
                 "interval_ns": PERIOD, "stacks__period_ns": PERIOD, **facts}
        self.records = {STACKS: [], METRICS: [], RECORDER: [
            record(1, texts=[key.replace("__", "."), str(value)])
            for key, value in facts.items() if value is not None]}
        self.ids = {32: {}, 33: {}, 34: {}}
        self.threads = set()
        self.counters = 0
        self.source = "app.c"

    def add(self, *arguments, **options):
        self.records[STACKS].append(record(*arguments, **options))

    def define(self, kind, layout, *fields, texts):
        known, key = self.ids[kind], (fields, *texts)
        if key not in known:
            known[key] = len(known) + 1
            self.add(kind, layout, *fields, texts=texts)
        return known[key]

    def context(self, stack):
        """`stack` is like "main solve:12 libm.so.6!exp", the outermost first."""
        parent = 0
        for frame in stack.split() if isinstance(stack, str) else stack:
            module, _, name = frame.rpartition("!")
            name, _, line = name.partition(":")
            module = self.define(32, "", texts=["/opt/" + (module or "app")])
            function = self.define(33, "II", module, 3, texts=[name, "", self.source])
            parent = self.define(34, "IIII", parent, function, int(line or 0), 0, texts=[""])
        return parent

    def sample(self, time, stack, pid=7, tid=None, flags=0, period=PERIOD):
        tid = tid or pid
        if (pid, tid) not in self.threads:
            self.threads.add((pid, tid))
            self.add(35, "ii", pid, tid, texts=[f"thread-{tid}", "app"])
        self.add(36, "QiiIIII", START + int(time), pid, tid, self.context(stack), period, 0, 0,
                 flags=flags)

    def busy(self, begin, end, stack, period=PERIOD, **whose):
        """Samples a thread from `begin` to `end`, in milliseconds."""
        for time in range(begin * MS + period // 2, end * MS, period):
            self.sample(time, stack, period=period, **whose)

    def call(self, name, begin, end, pid=7, tid=None):
        """A thread whose one call of a region lasts from `begin` to `end`, in milliseconds."""
        self.records[len(self.records)] = [
            record(5, "QiiII", START, pid, tid or pid, PER_THREAD, 0), record(9, "II", 0, 0),
            record(10, "II", 0, 0, texts=[name]), record(12, "IIQ", 1, 0, START + begin * MS),
            record(13, "IIQ", 1, 0, START + end * MS)]

    def counter(self, name, unit, readings, scope=PER_RUN, traits=0):
        """A running count of doubles, from pairs of a time and a value."""
        out, index = self.records[METRICS], self.counters
        self.counters += 1
        out.append(record(3, "qiBBBB", 0, index, traits, 0, 2, 1, texts=["test", name, "", unit]))
        out.append(record(5, "QiiIII", START, 0, 0, scope, 1, index))
        out += [record(7, "IIQd", index, 0, START + time, value) for time, value in readings]
        out.append(record(8, "IIQ", index, 0, self.end))

    def energy(self, watts, step=10 * MS):
        """A socket that draws watts(millisecond), read every `step`."""
        joules, readings = 0, []
        for ms in range((self.end - START) // MS + 1):
            if ms * MS % step == 0:
                readings.append((ms * MS, joules))
            joules += watts(ms) / 1000
        self.counter("package-0", "J", readings, PER_HOST, IN_ENERGY_TOTAL)

    def recover(self, metrihost, name="run"):
        folder = metrihost.folder / name
        folder.mkdir(parents=True)
        blocks = [block(producer, records[at:at + 500], self.end)
                  for producer, records in sorted(self.records.items())
                  for at in range(0, len(records), 500)]
        (folder / "journal").write_bytes(
            b"MHJOURNL" + struct.pack("IiQQ", 1, 0, START, 1_700_000_000 * S) + b"".join(blocks))
        metrihost("recover", name)
        return folder


def rank_journal(seconds, rank, ranks, **facts):
    return Journal(seconds, job__id="1", job__part="rank", job__rank=rank, job__ranks=ranks,
                   **facts)


def functions(report):
    return {function["name"]: function for function in report["functions"]}


def self_samples(report):
    return {function["name"]: function["self_samples"] for function in report["functions"]
            if function["self_samples"]}
