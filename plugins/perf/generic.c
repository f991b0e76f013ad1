#include "event.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { PMU_TYPE_SHIFT = 32, SW_CGROUP_SWITCHES = 11 }; /* not in the headers of older kernels */

struct generic {
    const char *names; /* the main one first, with '|' between */
    uint32_t type;
    uint64_t config;
    const char *description;
    enum user_part user_part;
};

#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name

static const struct generic generics[] = {
    {"task-clock", SOFTWARE(TASK_CLOCK), "CPU time", USER_PART_WHOLE},
    {"cpu-clock", SOFTWARE(CPU_CLOCK), "CPU time, by each CPU's timer", USER_PART_WHOLE},
    {"page-faults|faults", SOFTWARE(PAGE_FAULTS), "Page faults", USER_PART_MISLEADS},
    {"minor-faults", SOFTWARE(PAGE_FAULTS_MIN), "Page faults served from memory",
     USER_PART_MISLEADS},
    {"major-faults", SOFTWARE(PAGE_FAULTS_MAJ), "Page faults that waited for storage",
     USER_PART_MISLEADS},
    {"context-switches|cs", SOFTWARE(CONTEXT_SWITCHES), "Context switches", USER_PART_NONE},
    {"cpu-migrations|migrations", SOFTWARE(CPU_MIGRATIONS), "Moves to another CPU", USER_PART_NONE},
    {"cgroup-switches", PERF_TYPE_SOFTWARE, SW_CGROUP_SWITCHES,
     "Context switches to another cgroup", USER_PART_NONE},
    {"alignment-faults", SOFTWARE(ALIGNMENT_FAULTS), "Unaligned accesses that the kernel fixed"},
    {"emulation-faults", SOFTWARE(EMULATION_FAULTS), "Instructions that the kernel emulated"},
    {"cycles|cpu-cycles", HARDWARE(CPU_CYCLES), "Core clock cycles"},
    {"instructions", HARDWARE(INSTRUCTIONS), "Instructions retired"},
    {"branches|branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "Branches retired"},
    {"branch-misses", HARDWARE(BRANCH_MISSES), "Mispredicted branches"},
    {"cache-references", HARDWARE(CACHE_REFERENCES), "Cache accesses, usually of the last level"},
    {"cache-misses", HARDWARE(CACHE_MISSES), "Cache misses, usually of the last level"},
    {"ref-cycles", HARDWARE(REF_CPU_CYCLES), "Cycles at the nominal frequency"},
    {"bus-cycles", HARDWARE(BUS_CYCLES), "Bus cycles"},
    {"stalled-cycles-frontend|idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
     "Cycles in which nothing was issued"},
    {"stalled-cycles-backend|idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
     "Cycles in which nothing was retired"},
};

/*
 * Arm's PMUs list these in sysfs, and they are used in place of the generic codes. Linux 6.1 takes
 * no PMU's type in such a code, which big.LITTLE needs, and maps branches to PC_WRITE_RETIRED,
 * which Neoverse cores lack. Its branch-misses is BR_MIS_PRED, with branches that never retire.
 */
static const char *const arm_aliases[PERF_COUNT_HW_MAX] = {
    [PERF_COUNT_HW_CPU_CYCLES] = "cpu_cycles",
    [PERF_COUNT_HW_INSTRUCTIONS] = "inst_retired",
    [PERF_COUNT_HW_CACHE_REFERENCES] = "l1d_cache",
    [PERF_COUNT_HW_CACHE_MISSES] = "l1d_cache_refill",
    [PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = "br_retired",
    [PERF_COUNT_HW_BRANCH_MISSES] = "br_mis_pred_retired",
    [PERF_COUNT_HW_BUS_CYCLES] = "bus_cycles",
    [PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = "stall_frontend",
    [PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = "stall_backend",
};

/* These three are in the order of the kernel's numbers. */
enum { LOAD = 1, STORE = 2, PREFETCH = 4 };
static const struct {
    const char *names, *description;
    unsigned operations;
} caches[] = {
    {"L1-dcache|l1-data|l1-d|l1d", "Level 1 data cache", LOAD | STORE | PREFETCH},
    {"L1-icache|l1-instruction|l1-i|l1i", "Level 1 instruction cache", LOAD | PREFETCH},
    {"LLC", "Last level cache", LOAD | STORE | PREFETCH},
    {"dTLB|d-tlb|data-tlb", "Data TLB", LOAD | STORE | PREFETCH},
    {"iTLB|i-tlb|instruction-tlb", "Instruction TLB", LOAD},
    {"branch|bpu|btb|bpc", "Branch predictor", LOAD},
    {"node", "Local memory", LOAD | STORE | PREFETCH},
};
static const char *const operations[] = {"loads|load|read", "stores|store|write",
                                         "prefetches|prefetch|speculative-read|speculative-load"};
static const char *const results[] = {"refs|reference|ops|access", "misses|miss"};
static const char *const singular_operations[] = {"load", "store", "prefetch"};

static int main_length(const char *names)
{
    return (int)strcspn(names, "|");
}

/* Moves `*text` past one of `names` and the dash after it, if it begins with one. */
static bool take_word(const char **text, const char *names)
{
    for (const char *name = names;; name += main_length(name) + 1) {
        int length = main_length(name);
        const char *end = strncasecmp(*text, name, length) == 0 ? *text + length : NULL;
        if (end && (!*end || (*end == '-' && end[1]))) {
            *text = *end ? end + 1 : end;
            return true;
        }
        if (!name[length])
            return false;
    }
}

/* The index of the word taken; the first is also the default. */
static unsigned take_choice(const char **text, const char *const *choices, size_t count)
{
    for (unsigned i = 0; i < count; i++)
        if (take_word(text, choices[i]))
            return i;
    return 0;
}

static bool find_cache_event(struct generic *found, const char *name)
{
    for (unsigned cache = 0; cache < LENGTH(caches); cache++) {
        const char *rest = name;
        if (!take_word(&rest, caches[cache].names) || !*rest)
            continue;
        unsigned operation = take_choice(&rest, operations, LENGTH(operations));
        unsigned result = take_choice(&rest, results, LENGTH(results));
        if (*rest || !(caches[cache].operations & 1U << operation))
            return false;
        char description[64];
        snprintf(description, sizeof description, "%s: %.*s%s", caches[cache].description,
                 main_length(operations[operation]), operations[operation],
                 result ? " that missed" : "");
        *found = (struct generic){.type = PERF_TYPE_HW_CACHE,
                                  .config = cache | operation << 8 | result << 16,
                                  .description = lasting_text(description)};
        return true;
    }
    return false;
}

static bool find_raw_event(struct generic *found, const char *name)
{
    if (name[0] != 'r')
        return false;
    const char *digits = name + (strncmp(name, "r0x", 3) == 0 ? 3 : 1);
    size_t length = strspn(digits, "0123456789abcdefABCDEF");
    if (length == 0 || length > 16 || digits[length])
        return false;
    *found = (struct generic){.type = PERF_TYPE_RAW,
                              .config = strtoull(digits, NULL, 16),
                              .description = "Raw event of the CPU"};
    return true;
}

static bool find(struct generic *found, const char *name)
{
    for (size_t i = 0; i < LENGTH(generics); i++) {
        const char *rest = name;
        if (take_word(&rest, generics[i].names) && !*rest) {
            *found = generics[i];
            return true;
        }
    }
    return find_cache_event(found, name) || find_raw_event(found, name);
}

static bool encode_for_arm(struct encoding *encoding, const struct generic *generic)
{
    if (generic->type != PERF_TYPE_HARDWARE || generic->config >= PERF_COUNT_HW_MAX)
        return false;
    const char *alias = arm_aliases[generic->config];
    return alias && terms_encode_alias(encoding, alias);
}

static void encode(struct encoding *encoding, const struct generic *generic)
{
    if (encoding->pmu && encode_for_arm(encoding, generic))
        return;
    encoding->attr.type = generic->type;
    encoding->attr.config = generic->config;
    if (!encoding->pmu)
        return;
    if (generic->type == PERF_TYPE_RAW)
        encoding->attr.type = encoding->pmu->type;
    else if (pmu_is(encoding->pmu, PMU_HYBRID))
        encoding->attr.config |= (uint64_t)encoding->pmu->type << PMU_TYPE_SHIFT;
}

static enum lookup add_encoding(struct event *event, const struct generic *generic,
                                const struct pmu *pmu)
{
    struct encoding *encoding = event_add_encoding(event, pmu);
    if (!encoding)
        return LOOKUP_FAILED;
    encode(encoding, generic);
    return LOOKUP_FOUND;
}

static void take_traits(struct event *event, const struct generic *generic)
{
    event->user_part = generic->user_part;
    if (generic->user_part == USER_PART_WHOLE) {
        event->unit = "s";
        event->exponent = -9;
    }
}

void generic_classify(struct event *event)
{
    const struct perf_event_attr *attr = &event->encodings[0].attr;
    if (attr->type == PERF_TYPE_TRACEPOINT)
        event->user_part = USER_PART_NONE;
    for (size_t i = 0; i < LENGTH(generics); i++)
        if (generics[i].type == attr->type && generics[i].config == attr->config)
            take_traits(event, &generics[i]);
}

enum lookup generic_lookup(struct event *event, const char *name)
{
    struct generic generic;
    if (!find(&generic, name))
        return LOOKUP_UNKNOWN;
    event->description = generic.description;
    take_traits(event, &generic);
    if (generic.type == PERF_TYPE_SOFTWARE) {
        event->known_to_open = generic.config != SW_CGROUP_SWITCHES;
        return add_encoding(event, &generic, NULL);
    }
    return generic_add_for_cores(event, generic.type, generic.config);
}

enum lookup generic_add_for_cores(struct event *event, uint32_t type, uint64_t config)
{
    const struct generic generic = {.type = type, .config = config};
    const struct pmus *cores = pmu_cores();
    if (cores->count == 0)
        return add_encoding(event, &generic, NULL);
    if (type != PERF_TYPE_RAW && config >> PMU_TYPE_SHIFT)
        return add_encoding(event, &generic, pmu_of_type(config >> PMU_TYPE_SHIFT));
    for (size_t i = 0; i < cores->count; i++)
        if (add_encoding(event, &generic, cores->items[i]))
            return LOOKUP_FAILED;
    return LOOKUP_FOUND;
}

bool generic_encode(struct encoding *encoding, const char *name)
{
    struct generic generic;
    if (!find(&generic, name) || generic.type == PERF_TYPE_SOFTWARE)
        return false;
    bool is_core = false;
    for (size_t i = 0; i < pmu_cores()->count; i++)
        is_core |= pmu_cores()->items[i] == encoding->pmu;
    if (!is_core && generic.type != PERF_TYPE_RAW)
        return false;
    encode(encoding, &generic);
    return true;
}

void generic_each(void (*visit)(const char *name, bool is_cache, void *context), void *context)
{
    char name[64];
    for (size_t i = 0; i < LENGTH(generics); i++) {
        snprintf(name, sizeof name, "%.*s", main_length(generics[i].names), generics[i].names);
        visit(name, false, context);
    }
    for (size_t i = 0; i < LENGTH(caches); i++) {
        const char *cache = caches[i].names;
        for (size_t j = 0; j < LENGTH(operations); j++) {
            if (!(caches[i].operations & 1U << j))
                continue;
            snprintf(name, sizeof name, "%.*s-%.*s", main_length(cache), cache,
                     main_length(operations[j]), operations[j]);
            visit(name, true, context);
            snprintf(name, sizeof name, "%.*s-%s-misses", main_length(cache), cache,
                     singular_operations[j]);
            visit(name, true, context);
        }
    }
}
