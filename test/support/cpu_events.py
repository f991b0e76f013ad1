"""One program, as the events of each simulated CPU would count it.

Each row has libpfm4's name for an event (or those of its parts), its config, and what it counts in
a nanosecond. In each, the program has 100 cycles and 200 instructions; of those 40 branches with 2
misses; 80 loads and stores, 60 of them loads; and 12, 6 and 1.5 misses in the three caches. Its
slots are 30% retiring, 20% front end and 40% back end, and it waits for memory in half its cycles.
"""
import pmus

# By the kernel's codes: cycles, instructions, cache references and misses, branches and misses.
GENERIC = {0: 100, 1: 200, 2: 20, 3: 5, 4: 40, 5: 2}


def fp_arith(*parts):
    """Instructions of the nth kind retire n times a nanosecond."""
    kinds = ["SCALAR_DOUBLE", "SCALAR_SINGLE", *(f"{bits}B_PACKED_{precision}"
             for bits in (128, 256, 512) for precision in ("DOUBLE", "SINGLE"))]
    return (",".join(f"FP_ARITH_INST_RETIRED:{kinds[part]}" for part in parts),
            sum(0x100 << part for part in parts) | 0xC7, sum(part + 1 for part in parts))


AVX2 = [fp_arith(0), fp_arith(0, 1), fp_arith(2), fp_arith(4), fp_arith(3, 4)]
AVX512 = [*AVX2, fp_arith(5, 6), fp_arith(6), fp_arith(7)]
AVX2.append(fp_arith(5))
AVX2_DOUBLE = 1 + 3 * 2 + 5 * 4
AVX2_ALL = AVX2_DOUBLE + 2 + 4 * 4 + 6 * 8
AVX512_DOUBLE = AVX2_DOUBLE + 7 * 8
AVX512_ALL = AVX2_ALL + 7 * 8 + 8 * 16

INTEL_LOADS = [("MEM_INST_RETIRED:ALL_LOADS", 0x81D0, 60),
               ("MEM_INST_RETIRED:ANY", 0x83D0, 80),
               ("MEM_LOAD_RETIRED:L1_MISS", 0x08D1, 12), ("MEM_LOAD_RETIRED:L2_MISS", 0x10D1, 6),
               ("MEM_LOAD_RETIRED:L3_MISS", 0x20D1, 1.5)]
# The core's other thread runs half of the time, which leaves 3 slots a cycle.
SKYLAKE = [*INTEL_LOADS, ("CPU_CLK_THREAD_UNHALTED:REF_XCLK", 0x013C, 4),
           ("CPU_CLK_THREAD_UNHALTED:ONE_THREAD_ACTIVE", 0x023C, 2),
           ("UOPS_ISSUED:ANY", 0x010E, 105), ("UOPS_RETIRED:RETIRE_SLOTS", 0x02C2, 90),
           ("IDQ_UOPS_NOT_DELIVERED:CORE", 0x019C, 60), ("INT_MISC:RECOVERY_CYCLES", 0x010D, 3.75),
           ("CYCLE_ACTIVITY:STALLS_L1D_MISS", 0x0C000CA3, 40),
           ("EXE_ACTIVITY:BOUND_ON_STORES", 0x40A6, 10)]


def perf_metrics(*slots):
    return [(None, 0x8000 + 0x100 * index, count) for index, count in enumerate(slots)]


ICELAKE = [*INTEL_LOADS, *perf_metrics(150, 50, 110, 190), ("INT_MISC:UOP_DROPPING", 0x100D, 10),
           ("INT_MISC:RECOVERY_CYCLES:c=1:e=1", 0x0104010D, 2),
           ("CYCLE_ACTIVITY:STALLS_L1D_MISS", 0x0C000CA3, 40),
           ("EXE_ACTIVITY:BOUND_ON_STORES", 0x020040A6, 10)]
GOLDEN_COVE = [*INTEL_LOADS, ("MEMORY_ACTIVITY:STALLS_L1D_MISS", 0x03000347, 40),
               ("EXE_ACTIVITY:BOUND_ON_STORES", 0x020040A6, 10)]
RAPIDS = [*GOLDEN_COVE, *perf_metrics(180, 48, 132, 240), ("INT_MISC:UOP_DROPPING", 0x10AD, 12)]
GRACEMONT = [(None, config, rate) for config, rate in {
    0x81D0: 60, 0x83D0: 80, 0x08D1: 12, 0x10D1: 6, 0x80D1: 1.5, 0x0734: 40, 0x0104: 10,
    0xC2: 150, 0x73: 50, 0x71: 100, 0x74: 200}.items()]


def zen(event, sources):
    """`sources` are those of a fill, by their bits in the mask: level 2, level 3, and the rest."""
    def fills(first, rate):
        bits = list(sources)[first:]
        return (":".join([event, *(sources[bit] for bit in bits)]), sum(bits) << 8 | 0x43, rate)
    return [fills(0, 12), fills(1, 6), fills(2, 1.5),
            ("LS_DISPATCH:LD_DISPATCH:STORE_DISPATCH:LD_ST_DISPATCH", 0x0729, 80),
            ("RETIRED_SSE_AVX_FLOPS:ADD_SUB_FLOPS:MULT_FLOPS:DIV_FLOPS:MAC_FLOPS", 0x0F03, 90)]


ZEN2 = zen("DATA_CACHE_REFILLS_FROM_SYSTEM",
           {1: "MABRESP_LCL_L2", 2: "LS_MABRESP_LCL_CACHE", 8: "LS_MABRESP_LCL_DRAM",
            0x10: "LS_MABRESP_RMT_CACHE", 0x40: "LS_MABRESP_RMT_DRAM"})
ZEN3 = zen("DEMAND_DATA_CACHE_FILLS_FROM_SYSTEM",
           {1: "LCL_L2", 2: "INT_CACHE", 4: "EXT_CACHE_LCL", 8: "MEM_IO_LCL", 0x10: "EXT_CACHE_RMT",
            0x40: "MEM_IO_RMT"})
ZEN4 = [*zen("DEMAND_DATA_CACHE_FILLS_FROM_SYSTEM",
             {1: "LCL_L2", 2: "LOCAL_CCX", 4: "NEAR_CACHE_NEAR_FAR", 8: "DRAM_IO_NEAR",
              0x10: "FAR_CACHE_NEAR_FAR", 0x40: "DRAM_IO_FAR", 0x80: "ALT_MEM_NEAR_FAR"}),
        ("OPS_SOURCE_DISPATCHED_FROM_DECODER:DECODER:OPCACHE:LOOP_BUFFER", 0x07AA, 200),
        ("RETIRED_OPS", 0xC1, 150), ("DISPATCH_STALLS_1:FE_NO_OPS", 0x1000001A0, 100),
        ("DISPATCH_STALLS_1:BE_STALLS", 0x100001EA0, 200),
        ("CYCLES_NO_RETIRE:NOT_COMPLETE_MISSING_LOAD", 0xA2D6, 50),
        ("DISPATCH_RESOURCE_STALL_CYCLES_1:STORE_QUEUE_RSRC_STALL", 0x04AE, 7)]


def unnamed(rates):
    return [(None, config, rate) for config, rate in rates.items()]


NEOVERSE = {0x11: 100, 0x08: 200, 0x21: 40, 0x22: 2, 0x10: 2.5, 0x04: 20, 0x03: 5, 0x13: 80,
            0x40: 60, 0x42: 12, 0x16: 12, 0x17: 6, 0x36: 6, 0x37: 1.5, 0x24: 70}
NEOVERSE_V = {**NEOVERSE, 0x3A: 240, 0x3B: 240, 0x4005: 50, 0x80C0: 20, 0x80C1: 30}

# libpfm4's name for the PMU, if version 4.13 has it on x86; then the events.
CORES = {
    "skylake": ("skl", SKYLAKE + AVX2),
    "cascadelake": ("clx", SKYLAKE + AVX512),
    "icelake": ("icl", ICELAKE + AVX512),
    "icelake-sp": ("icx", ICELAKE + AVX512),
    "tigerlake": (None, ICELAKE + AVX512),
    "sapphirerapids": ("spr", RAPIDS + AVX512),
    "emeraldrapids": (None, RAPIDS + AVX512),
    "graniterapids": (None, RAPIDS + AVX512),
    "alderlake": (None, GOLDEN_COVE + AVX2 + perf_metrics(180, 60, 120, 240)),
    "alderlake-p": (None, RAPIDS + AVX2),
    "zen2": ("amd64_fam17h_zen2", ZEN2),
    "zen3": ("amd64_fam19h_zen3", ZEN3),
    "zen4": ("amd64_fam19h_zen4", ZEN4),
    "zen5": (None, ZEN4 + unnamed({0x8F03: 10, 0xAF03: 50})),
    "neoverse-n1": (None, unnamed(NEOVERSE)),
    "neoverse-v1": (None, unnamed({**NEOVERSE_V, 0x3D: 320, 0x3E: 240})),
    "neoverse-v2": (None, unnamed({**NEOVERSE_V, 0x3D: 380, 0x3E: 180})),
}


def machine(metrihost, cpu, changes=None, **settings):
    """`changes` are other rates, by config. Alder Lake runs 3/4 of the time on its large cores."""
    core = pmus.ARM if cpu.startswith("neoverse") else pmus.CORE
    rates = {(core, config): rate for _, config, rate in CORES[cpu][1] + unnamed(changes or {})}
    rates |= {(0, kind << 32 | config): rate for config, rate in GENERIC.items()
              for kind in (0, pmus.CORE, pmus.ATOM)}
    if cpu == "alderlake":
        rates |= {(pmus.ATOM, config): rate for _, config, rate in GRACEMONT}
        settings["shares"] = f"{pmus.CORE}=.75,{pmus.ATOM}=.25"
    listed = ",".join(f"{type}:{config}={rate}" for (type, config), rate in rates.items())
    return pmus.family(metrihost, cpu, rates=listed, **settings)
