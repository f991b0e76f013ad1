#include "record/cpuinfo.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "record/kernel_file.h"

enum { MOST_RANGES = 5 };

enum cpu_vendor { INTEL, AMD, ARM };

static const struct {
    const char *name;
    const char *id; /* vendor_id; on arm64, the implementer */
} vendors[] = {
    [INTEL] = {"intel", "GenuineIntel"},
    [AMD] = {"amd", "AuthenticAMD"},
    [ARM] = {"arm", "0x41"},
};

struct cpuinfo {
    char text[2048];
};

/* The numbers are those of the kernel's tools/perf/pmu-events/arch/ARCH/mapfile.csv. */
static const struct {
    const char *name;
    enum cpu_vendor vendor;
    unsigned long family; /* 0 on arm64 */
    struct {
        unsigned long first, last;
    } models[MOST_RANGES]; /* on arm64, parts */
    const char *pmu;       /* if set, it must have CPUs */
} families[] = {
    {"skylake", INTEL, 6, {{0x4E, 0x4E}, {0x5E, 0x5E}, {0x8E, 0x8E}, {0x9E, 0x9E}, {0xA5, 0xA6}}},
    {"skylake-sp", INTEL, 6, {{0x55, 0x55}}},            /* and Cascade Lake */
    {"icelake", INTEL, 6, {{0x7D, 0x7E}, {0xA7, 0xA7}}}, /* and Rocket Lake */
    {"icelake-sp", INTEL, 6, {{0x6A, 0x6A}, {0x6C, 0x6C}}},
    {"tigerlake", INTEL, 6, {{0x8C, 0x8D}}},
    {"sapphirerapids", INTEL, 6, {{0x8F, 0x8F}, {0xCF, 0xCF}}}, /* and Emerald Rapids */
    {"graniterapids", INTEL, 6, {{0xAD, 0xAE}}},
    /*
     * These two have Raptor Lake too. Some chips lack the efficient cores, or have them off. Before
     * Linux 5.13 one PMU stands for both kinds, whose events differ, so neither family fits.
     */
    {"alderlake",
     INTEL,
     6,
     {{0x97, 0x97}, {0x9A, 0x9A}, {0xB7, 0xB7}, {0xBA, 0xBA}, {0xBF, 0xBF}},
     .pmu = "cpu_atom"},
    {"alderlake-p",
     INTEL,
     6,
     {{0x97, 0x97}, {0x9A, 0x9A}, {0xB7, 0xB7}, {0xBA, 0xBA}, {0xBF, 0xBF}},
     .pmu = "cpu_core"},
    {"zen2", AMD, 0x17, {{0x30, 0xFF}}},
    {"zen3", AMD, 0x19, {{0x00, 0x0F}, {0x20, 0x5F}}},
    {"zen4", AMD, 0x19, {{0x10, 0x1F}, {0x60, 0xAF}}},
    {"zen5", AMD, 0x1A, {{0x00, 0x2F}, {0x40, 0x4F}, {0x60, 0x7F}}},
    {"neoverse-n1", ARM, 0, {{0xD0C, 0xD0C}}},
    {"neoverse-v1", ARM, 0, {{0xD40, 0xD40}}},
    {"neoverse-v2", ARM, 0, {{0xD4F, 0xD4F}}},
};

/* Only the first lines: the kernel formats a page for each CPU that is read. */
static struct cpuinfo read_cpuinfo(void)
{
    enum { X86_NAME_END = 512 };
    struct cpuinfo info = {""};
    CLEANUP(files_close) int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, info.text, X86_NAME_END);
    if (length < 0 || kernel_file_find(info.text, "vendor_id"))
        return info;
    if (read(fd, info.text + length, sizeof info.text - 1 - (size_t)length) < 0)
        info.text[0] = '\0';
    return info;
}

/* What follows "KEY<tabs>: ", or NULL. The caller frees it. */
static char *field(const struct cpuinfo *info, const char *key)
{
    const char *value = kernel_file_find(info->text, key);
    if (!value)
        return NULL;
    value += strspn(value, "\t :");
    return xstrndup(value, strcspn(value, "\n"));
}

/* 0 if it is absent. */
static unsigned long number_field(const struct cpuinfo *info, const char *key)
{
    AUTO_FREE char *text = field(info, key);
    return text ? strtoul(text, NULL, 0) : 0;
}

/* arm64 has no name there, only the fields of MIDR_EL1. */
static char *name_arm_cpu(const struct cpuinfo *info)
{
    /* The cores of servers, numbered as in the kernel's arch/arm64/include/asm/cputype.h. */
    static const struct {
        unsigned long implementer, part;
        const char *name;
    } cores[] = {
        {0x41, 0xD08, "Arm Cortex-A72"},   {0x41, 0xD0B, "Arm Cortex-A76"},
        {0x41, 0xD0C, "Arm Neoverse N1"},  {0x41, 0xD40, "Arm Neoverse V1"},
        {0x41, 0xD49, "Arm Neoverse N2"},  {0x41, 0xD4F, "Arm Neoverse V2"},
        {0x41, 0xD84, "Arm Neoverse V3"},  {0x41, 0xD8E, "Arm Neoverse N3"},
        {0x43, 0x0AF, "Cavium ThunderX2"}, {0x46, 0x001, "Fujitsu A64FX"},
        {0x48, 0xD01, "HiSilicon TSV110"}, {0xC0, 0xAC3, "AmpereOne"},
    };
    AUTO_FREE char *implementer = field(info, "CPU implementer");
    AUTO_FREE char *part = field(info, "CPU part");
    if (!implementer || !part)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(cores); i++)
        if (cores[i].implementer == strtoul(implementer, NULL, 16) &&
            cores[i].part == strtoul(part, NULL, 16))
            return xstrdup(cores[i].name);
    return xasprintf("implementer %s, part %s", implementer, part);
}

char *cpuinfo_name(void)
{
    struct cpuinfo info = read_cpuinfo();
    char *name = field(&info, "model name");
    return name ? name : name_arm_cpu(&info);
}

static bool has_model(size_t family, unsigned long model)
{
    for (size_t i = 0; i < MOST_RANGES && families[family].models[i].last; i++)
        if (model >= families[family].models[i].first && model <= families[family].models[i].last)
            return true;
    return false;
}

static bool pmu_has_cpus(const char *pmu)
{
    AUTO_FREE char *cpus = kernel_file_read("/sys/bus/event_source/devices/%s/cpus", pmu);
    return isdigit((unsigned char)*cpus);
}

const char *cpuinfo_family(void)
{
    struct cpuinfo info = read_cpuinfo();
    bool is_x86 = kernel_file_find(info.text, "vendor_id");
    AUTO_FREE char *vendor = field(&info, is_x86 ? "vendor_id" : "CPU implementer");
    unsigned long family = number_field(&info, "cpu family");
    unsigned long model = number_field(&info, is_x86 ? "model\t" : "CPU part");
    for (size_t i = 0; vendor && i < COUNT_OF(families); i++)
        if (strcmp(vendors[families[i].vendor].id, vendor) == 0 && families[i].family == family &&
            has_model(i, model) && (!families[i].pmu || pmu_has_cpus(families[i].pmu)))
            return families[i].name;
    return NULL;
}

bool cpuinfo_family_is(const char *family, const char *name)
{
    for (size_t i = 0; family && i < COUNT_OF(families); i++)
        if (strcmp(families[i].name, family) == 0)
            return strcmp(family, name) == 0 || strcmp(vendors[families[i].vendor].name, name) == 0;
    return false;
}

void cpuinfo_list_families(struct strings *names)
{
    for (size_t i = 0; i < COUNT_OF(vendors); i++)
        strings_add(names, vendors[i].name);
    for (size_t i = 0; i < COUNT_OF(families); i++)
        strings_add(names, families[i].name);
}
