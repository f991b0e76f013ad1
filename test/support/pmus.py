"""Simulated PMUs: a /sys/bus/event_source of their own, served by the mock in fixtures/mocks/pmu.c.

Each simulated event counts nanoseconds: of CPU time on a task, of wall time on a CPU.
"""
import json
import os
import shutil

from harness import AS_USER, OWN_MOUNTS
from machines import AMD, INTEL, write_files

CPUS = sorted(os.sched_getaffinity(0))
CORE, ATOM, ARM, UNCORE = 4, 4010, 4011, 4020
CORE_FORMAT = {"event": "config:0-7,32-35", "umask": "config:8-15", "edge": "config:18",
               "cmask": "config:24-31", "ldlat": "config1:0-15"}


class Pmus:
    """`settings` are the mock's: counters=4 sets MOCK_PMU_COUNTERS."""

    def __init__(self, metrihost, **settings):
        self.devices = metrihost.folder / "devices"
        self.log = metrihost.folder / "opened"
        self.cpuinfo = "/proc/cpuinfo"
        write_files(self.devices)
        self.environment = {f"MOCK_PMU_{name.upper()}": value for name, value in settings.items()}
        self.environment.update(LD_PRELOAD=metrihost.mock("pmu"), MOCK_PMU_LOG=self.log)

    def add(self, name, type, events=None, formats=None, **files):
        write_files(self.devices / name, type=type, perf_event_mux_interval_ms=1, **files)
        write_files(self.devices / name / "format", **{**CORE_FORMAT, **(formats or {})})
        write_files(self.devices / name / "events", **(events or {}))
        return self

    @property
    def before(self):
        return [*OWN_MOUNTS, "sh", "-c",
                'mount --bind "$0" /sys/bus/event_source/devices && '
                'mount --bind "$1" /proc/cpuinfo && shift && exec env "$@"',
                self.devices, self.cpuinfo,
                *(f"{name}={value}" for name, value in self.environment.items())]

    def opened(self, **wanted):
        """The simulated events that were opened with these fields."""
        events = map(json.loads, self.log.read_text().splitlines())
        return [event for event in events if wanted.items() <= event.items()]


def plain(metrihost, events=None, **settings):
    return Pmus(metrihost, **settings).add("cpu", CORE, events)


def hybrid(metrihost, **settings):
    return (Pmus(metrihost, **settings).add("cpu_core", CORE, cpus=CPUS[0])
            .add("cpu_atom", ATOM, cpus=",".join(map(str, CPUS[1:]))))


def x86(vendor, family, model):
    return (f"processor\t: 0\nvendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\n"
            "model name\t: Simulated CPU")


def arm64(part):
    return (f"processor\t: 0\nBogoMIPS\t: 2100.00\nFeatures\t: {'fp asimd ' * 60}\n"
            f"CPU implementer\t: 0x41\nCPU architecture: 8\nCPU part\t: {part:#x}")


CPUINFO = {
    **{name: x86(INTEL, 6, model) for name, model in {
        "haswell": 0x3F, "skylake": 0x5E, "cascadelake": 0x55, "icelake": 0x7E, "icelake-sp": 0x6A,
        "sapphirerapids": 0x8F, "emeraldrapids": 0xCF, "graniterapids": 0xAD, "alderlake": 0x97,
        "alderlake-p": 0x97, "tigerlake": 0x8C}.items()},
    "zen1": x86(AMD, 0x17, 0x01), "zen2": x86(AMD, 0x17, 0x31), "zen3": x86(AMD, 0x19, 0x01),
    "zen4": x86(AMD, 0x19, 0x11), "zen5": x86(AMD, 0x1A, 0x02),
    "neoverse-n1": arm64(0xD0C), "neoverse-v1": arm64(0xD40), "neoverse-v2": arm64(0xD4F),
}
# The events that Linux lists in sysfs.
TOPDOWN = {"slots": "event=0x00,umask=0x4",
           **{f"topdown-{name}": f"event=0x00,umask={0x80 + index:#x}"
              for index, name in enumerate(["retiring", "bad-spec", "fe-bound", "be-bound"])}}
ATOM_TOPDOWN = {"topdown-retiring": "event=0xc2,umask=0x0", "topdown-bad-spec": "event=0x73",
                "topdown-fe-bound": "event=0x71", "topdown-be-bound": "event=0x74"}
ARM_EVENTS = {"cpu_cycles": "event=0x0011", "inst_retired": "event=0x0008",
              "br_mis_pred": "event=0x0010", "br_retired": "event=0x0021",
              "br_mis_pred_retired": "event=0x0022", "l1d_cache": "event=0x0004",
              "l1d_cache_refill": "event=0x0003"}


def in_mib(**events):
    return {name + suffix: text for name, terms in events.items()
            for suffix, text in {"": terms, ".scale": "6.103515625e-5", ".unit": "MiB"}.items()}


def add_memory_controllers(machine, cpu):
    """Two of them, of the types UNCORE and UNCORE + 1, where the kernel shows several."""
    def add(names, events=None, **formats):
        for index, name in enumerate(names):
            machine.add(name, UNCORE + index, events, formats, cpumask=CPUS[0])

    if cpu in ("skylake", "icelake"):
        add(["uncore_imc"], in_mib(data_reads="event=0x01", data_writes="event=0x02"))
    elif cpu.startswith(("tigerlake", "alderlake")):
        add(["uncore_imc_free_running_0", "uncore_imc_free_running_1"],
            in_mib(data_read="event=0xff,umask=0x20", data_write="event=0xff,umask=0x30"))
    elif cpu in ("zen2", "zen3"):
        add(["amd_df"])
    elif cpu in ("zen4", "zen5"):
        add(["amd_umc_0", "amd_umc_1"], rdwrmask="config:8-9")
    elif cpu == "neoverse-v2":
        add(["nvidia_scf_pmu_0", "nvidia_scf_pmu_1"],
            {"cmem_rd_data": "event=0x1a5", "cmem_wr_total_bytes": "event=0x1db"},
            event="config:0-31")
    elif INTEL in CPUINFO[cpu]:
        add(["uncore_imc_0", "uncore_imc_1"])


def family(metrihost, cpu, **settings):
    """A machine with a CPU of CPUINFO, and the PMUs that Linux shows for it."""
    machine = Pmus(metrihost, **settings)
    machine.cpuinfo = metrihost.folder / "cpuinfo"
    write_files(metrihost.folder, cpuinfo=CPUINFO[cpu])
    if cpu == "alderlake":
        machine.add("cpu_core", CORE, TOPDOWN, cpus=CPUS[0])
        machine.add("cpu_atom", ATOM, ATOM_TOPDOWN, cpus=CPUS[-1])
    elif cpu == "alderlake-p":
        machine.add("cpu_core", CORE, TOPDOWN, cpus=",".join(map(str, CPUS)))
        machine.add("cpu_atom", ATOM, ATOM_TOPDOWN, cpus="")
    elif cpu.startswith("neoverse"):
        machine.add("armv8_pmuv3_0", ARM, ARM_EVENTS, {"event": "config:0-15"},
                    cpus=",".join(map(str, CPUS)))
    else:
        has_slots = cpu.startswith(("icelake", "tigerlake")) or cpu.endswith("rapids")
        machine.add("cpu", CORE, TOPDOWN if has_slots else None)
    add_memory_controllers(machine, cpu)
    return machine


def setuid_copy(metrihost, target):
    """A program that the kernel takes counters off, and how to be a user who may run it."""
    program = metrihost.folder / "setuid"
    shutil.copy(metrihost.target(target), program)
    os.chown(program, 1, 1)
    program.chmod(0o4755)
    return program, [*OWN_MOUNTS, "sh", "-c", 'mount -o bind,suid $0 $0 && exec "$@"', program,
                     *AS_USER]
