"""How often a planted slowdown is named first, and whether healthy programs get findings.

It needs a quiet machine. ROUNDS says how often each slowdown is planted.
"""
import os
import pathlib
import shutil

from harness import AS_USER, BUILD, IS_ROOT, NOBODY, SOURCE, Metrihost
from launchers import MPIRUN
from slowdowns import CPUS, PLANTS
from timing import peer, row

ROUNDS = int(os.environ.get("ROUNDS", 20))
MELT = pathlib.Path("/usr/share/lammps/examples/melt/in.melt")
JAVA = """public class Sum { public static void main(String[] words) {
    var squares = new java.util.TreeMap<Long, String>();
    for (long i = 0; i < 12000000; i++) squares.put(i * i % 50021, "n" + i); } }"""
WATER = """gmx -quiet solvate -cs -box 2.5 -o water.gro -p water.top &&
    gmx -quiet grompp -f water.mdp -c water.gro -p water.top -o water.tpr"""


def findings_of(metrihost, command, before=()):
    shutil.rmtree(metrihost.folder / "run", ignore_errors=True)
    metrihost("run", "-q", "-o", "run", "--", *command, before=[*before, *AS_USER],
              env={"HOME": metrihost.folder, "PATH": "/usr/bin:/bin"})
    return metrihost.report()["findings"]


def healthy_programs(folder):
    os.system(f"cat /usr/lib/*/libc.so.6 /usr/bin/perl /usr/bin/python3 >{folder}/data")
    shutil.chown(folder / "data", *[NOBODY if IS_ROOT else -1] * 2)
    shutil.copytree(SOURCE / "sdk", folder / "sdk")
    (folder / "Sum.java").write_text(JAVA)
    compile_all = "for f in sdk/helpers/*.c sdk/examples/*.c; do cc -O2 -Isdk/include -c $f; done"
    programs = {
        "gzip": ["gzip", "-9kf", "data"],
        "bzip2": ["bzip2", "-kf", "data"],
        "xz": ["xz", "-3kf", f"-T{len(CPUS)}", "--block-size=500k", "data"],
        "zstd": ["zstd", "-15qkf", "data"],
        "cc": ["sh", "-c", compile_all.replace("cc ", "cc -w -D_GNU_SOURCE ")],
        "g++": ["g++", "-O2", "-w", "-Isdk/include", "-include", "regex", "-include", "future",
                "-c", "sdk/examples/async.cpp"],
        "python3": ["python3", "-c", "sum(i * i for i in range(30_000_000))"],
        "java": ["java", "Sum.java"],
    }
    if MELT.exists():
        (folder / "in.melt").write_text(MELT.read_text().replace("\t250", "\t1500"))
        programs["lmp"] = ["mpirun.openmpi", *MPIRUN[MPIRUN.index("--host"):], "-n", "2", "lmp",
                           "-in", "in.melt", "-screen", "none"]
    if shutil.which("gmx"):
        (folder / "water.top").write_text('#include "oplsaa.ff/forcefield.itp"\n'
                                          '#include "oplsaa.ff/spc.itp"\n'
                                          "[ system ]\nwater\n[ molecules ]\n")
        (folder / "water.mdp").write_text("nsteps = 3000\ncoulombtype = PME\n")
        os.system(f"cd {folder} && ({WATER}) >/dev/null 2>&1")
        programs["gmx"] = ["gmx", "-quiet", "mdrun", "-s", "water.tpr", "-nt", str(len(CPUS))]
    return {name: command for name, command in programs.items() if peer(name)}


def main(folder):
    folder.chmod(0o777)
    shutil.copytree(BUILD / "tree", folder / "prefix", symlinks=True)
    shutil.copytree(BUILD / "fixtures", folder / "prefix/fixtures", symlinks=True)
    metrihost = Metrihost(folder / "prefix", folder)
    for kind, plant in PLANTS.items():
        with plant(metrihost) as planted:
            found = [findings_of(metrihost, *planted)[:1] for _ in range(ROUNDS)]
        misses = [first for first in found if [finding["kind"] for finding in first] != [kind]]
        row(f"{kind} named first, of {ROUNDS}", "runs", {"metrihost": ROUNDS - len(misses)},
            0.95 * ROUNDS, "19 in 20", at_least=True)
        if misses:
            print(f"       instead: {misses[0]}")
    for name, command in healthy_programs(folder).items():
        before = MPIRUN[:MPIRUN.index("mpirun.openmpi")] if name == "lmp" else []
        found = findings_of(metrihost, command, before)
        row(f"Findings on {name}", "count", {"metrihost": len(found)}, 0, "none")
        for finding in found:
            print(f"       {finding['text']}")
