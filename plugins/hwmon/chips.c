/* The hwmon sysfs ABI: a folder for each chip, with files such as temp1_input and temp1_label. */
#include "plugin.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WORD_SIZE = 48 };

/* Few chips convert faster than this, and each reading keeps a bus or the firmware busy. */
static const uint64_t SENSOR_PERIOD_NS = 100 * MILLISECOND_NS;
static const uint64_t POWER_PERIOD_NS = 10 * MILLISECOND_NS;
/* Each reading of a drive is a SMART command, which holds up its I/O. */
static const uint64_t DRIVE_PERIOD_NS = 5 * SECOND_NS;
/*
 * Before Linux 5.18, x86 sleeps 10 ms in scaling_cur_freq unless that CPU was asked within the last
 * second. One thread for all would never catch up on a large machine.
 */
enum { CPUS_FOR_A_THREAD = 16 };

static const struct input_type {
    const char *prefix;
    struct sensor_quantity quantity;
} TYPES[] = {
    {"temp", {"temperature", "Temperature", "degC", -3, .lowest = -100000, .highest = 250000}},
    {"fan", {"fan", "Fan speed", "RPM", .highest = 60000}},
    {"in", {"voltage", "Voltage", "V", -3, .lowest = -2000000, .highest = 2000000}},
    {"curr", {"current", "Current", "A", -3, .lowest = -10000000, .highest = 10000000}},
    {"power", {"power", "Power", "W", -6, .is_power = true}},
    {"freq", {"frequency", "Clock frequency", "Hz", .highest = INT64_C(50000000000)}},
    {"energy", ENERGY_QUANTITY("joules", "Energy, from the sensor's counter", SHAPE_COUNTER, 0)},
};
static const struct input_type *const TYPES_END = TYPES + sizeof TYPES / sizeof *TYPES;
static const struct sensor_quantity INTEGRAL =
    ENERGY_QUANTITY("joules", "Energy, integrated from power readings", SHAPE_INTEGRAL, 0);
static const struct sensor_quantity ACPI_METER = ENERGY_QUANTITY(
    "joules", "Energy of the whole machine, from ACPI's power meter", SHAPE_INTEGRAL, 0);
/* amd_energy reads RAPL's registers. */
static const struct sensor_quantity AMD_COUNTER =
    ENERGY_QUANTITY("joules", "Energy, from the sensor's counter", SHAPE_COUNTER, MILLISECOND_NS);
static const struct sensor_quantity CPU_FREQUENCY = {"frequency", "Clock frequency of a CPU", "Hz",
                                                     3, .highest = 50000000};

struct chip {
    const char *folder;
    char *device; /* orders chips of one name the same way after every boot */
    char driver[WORD_SIZE];
    char name[WORD_SIZE + 12];
    unsigned number;
    enum cpu_counters cpu_counters; /* the machine's */
    struct sensor *first_energy;
};

struct input_file {
    const char *path;
    int stem_length;       /* of the path, up to the "_" */
    char word[WORD_SIZE];  /* temp1 */
    char label[WORD_SIZE]; /* Package_id_0 */
};

bool hwmon_is_kind(const char *token)
{
    for (const struct input_type *type = TYPES; type < TYPES_END; type++)
        if (strcmp(token, type->quantity.kind) == 0)
            return true;
    return false;
}

/* Firmware's text must work as a token: no commas, wildcards, spaces or control characters. */
static void make_word(char *text)
{
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    for (; *text; text++)
        if ((*text & 0x80) || (!isalnum(*text) && !strchr("+-.", *text)))
            *text = '_';
}

static void read_label(struct input_file *input)
{
    char *label = input->label;
    if (metrihost_read_text(label, WORD_SIZE, "%.*s_label", input->stem_length, input->path))
        metrihost_read_text(label, WORD_SIZE, "%.*s_oem_info", input->stem_length, input->path);
    make_word(label);
}

static bool is_amd_energy(const struct chip *chip)
{
    return strcmp(chip->driver, "amd_energy") == 0;
}

/* Other sensors may overlap each other or RAPL in ways that nothing here describes. */
static bool stands_for_cpus(const struct chip *chip, const struct input_file *input)
{
    if (chip->cpu_counters == CPU_COUNTERS_POWER_METER)
        return strcmp(chip->driver, "power_meter") == 0;
    return chip->cpu_counters == CPU_COUNTERS_SOCKET_SENSORS &&
           (name_matches(input->label, "Grace_Power_Socket_*") ||
            (is_amd_energy(chip) && name_matches(input->label, "Esocket*")));
}

/* A chip goes on giving numbers for an open diode or a broken fan. */
static int open_unless_faulty(struct sensor *sensor)
{
    const char *path = attribute_path(sensor);
    int stem_length = (int)(strrchr(path, '_') - path);
    uint64_t fault;
    if (metrihost_read_u64(&fault, "%.*s_fault", stem_length, path) == 0 && fault)
        return metrihost_fail("its chip reports a fault in %.*s_fault; check the sensor",
                              stem_length, path);
    return attribute_open(sensor);
}

static uint64_t least_period_ns(const struct chip *chip, const struct sensor_quantity *quantity)
{
    if (name_matches(chip->driver, "@(nvme|drivetemp)"))
        return DRIVE_PERIOD_NS;
    if (quantity->shape == SHAPE_COUNTER)
        return 0;
    return quantity->is_power || quantity == &INTEGRAL ? POWER_PERIOD_NS : SENSOR_PERIOD_NS;
}

/* Beside RAPL it is shown apart. Each reading, in a default run too, is a message to the BMC. */
static void settle_lone_meter(const struct chip *chip, struct sensor *sensor)
{
    if (chip->cpu_counters == CPU_COUNTERS_RAPL || chip->cpu_counters == CPU_COUNTERS_POWER_METER)
        sensor->quantity = &ACPI_METER;
    if (chip->cpu_counters != CPU_COUNTERS_RAPL)
        return;
    sensor->role = ROLE_APART;
    sensor->covers_machine = true;
    sensor->least_period_ns = SENSOR_PERIOD_NS;
}

static void add_sensor(struct chip *chip, const struct input_file *input,
                       const struct sensor_quantity *quantity)
{
    const char *suffix = quantity == &INTEGRAL ? "/energy" : "";
    char name[NAME_SIZE], alias[NAME_SIZE];
    snprintf(alias, sizeof alias, "%s/%s%s", chip->name, input->word, suffix);
    snprintf(name, sizeof name, "%s/%s%s", chip->name, input->label, suffix);
    bool named = input->label[0] && !catalog_find(name);
    struct sensor *sensor =
        catalog_add(attribute_sensor_new(quantity, named ? name : alias, input->path, NULL));
    if (!sensor)
        return;
    memcpy(sensor->alias, alias, sizeof alias);
    sensor->access.open = open_unless_faulty;
    sensor->device = chip->number;
    sensor->least_period_ns = least_period_ns(chip, quantity);
    sensor->counter.most_watts = MOST_PLATFORM_WATTS;
    if (!sensor_is_energy(sensor))
        return;
    if (!chip->first_energy)
        chip->first_energy = sensor;
    /* The ABI names no range, and the kernel's drivers accumulate to 64 bits. */
    sensor->counter.range_uj = RANGE_ENDLESS;
    sensor->may_rest = name_matches(input->label, "Ecore*");
    if (strcmp(chip->name, "power_meter") == 0 && quantity == &INTEGRAL)
        settle_lone_meter(chip, sensor);
    if (!stands_for_cpus(chip, input) || (input->label[0] && !named))
        return;
    sensor->role = ROLE_IN_TOTAL;
    if (chip->cpu_counters == CPU_COUNTERS_SOCKET_SENSORS)
        sensor->counter.most_watts = MOST_PACKAGE_WATTS;
}

static const struct input_type *type_of(const char *word)
{
    size_t letters = strcspn(word, "0123456789");
    for (const struct input_type *type = TYPES; type < TYPES_END; type++)
        if (strlen(type->prefix) == letters && strncmp(word, type->prefix, letters) == 0)
            return word[letters] ? type : NULL;
    return NULL;
}

static bool has_sibling(const struct input_file *input, const char *suffix)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s%s", input->stem_length, input->path, suffix);
    return strcmp(path, input->path) != 0 && access(path, F_OK) == 0;
}

static void add_input(struct chip *chip, const char *path)
{
    const char *file = strrchr(path, '/') + 1, *underscore = strchr(file, '_');
    struct input_file input = {path, underscore - path};
    snprintf(input.word, sizeof input.word, "%.*s", (int)(underscore - file), file);
    const struct input_type *type = type_of(input.word);
    if (!type || !name_matches(underscore, "_@(input|average)") || has_sibling(&input, "_input"))
        return;
    read_label(&input);
    add_sensor(chip, &input, is_amd_energy(chip) ? &AMD_COUNTER : &type->quantity);
    if (strcmp(type->prefix, "power") == 0)
        add_sensor(chip, &input, &INTEGRAL);
}

/* Older drivers, ACPI's power meter among them, keep their files in the device's folder. */
static void add_chip(struct chip *chip)
{
    static const char *const PLACES[] = {"", "/device"};
    for (size_t place = 0, found = 0; place < 2 && !found; place++) {
        glob_t files = find_paths("%s%s/{*_input,power*_average}", chip->folder, PLACES[place]);
        for (; found < files.gl_pathc; found++)
            add_input(chip, files.gl_pathv[found]);
        globfree(&files);
    }
}

static void identify_chip(struct chip *chip, const char *folder)
{
    chip->folder = folder;
    chip->device = realpath(folder, NULL);
    if (metrihost_read_text(chip->driver, WORD_SIZE, "%s/name", folder) &&
        metrihost_read_text(chip->driver, WORD_SIZE, "%s/device/name", folder))
        strcpy(chip->driver, "hwmon");
    make_word(chip->driver);
}

static int by_driver_and_device(const void *left, const void *right)
{
    const struct chip *a = left, *b = right;
    int order = strcmp(a->driver, b->driver);
    return order ? order : strverscmp(a->device ? a->device : "", b->device ? b->device : "");
}

/* A lone chip has its driver's name; several are DRIVER-0, DRIVER-1... */
static void name_chips(struct chip *chips, size_t count)
{
    qsort(chips, count, sizeof *chips, by_driver_and_device);
    for (size_t i = 0, twin = 0; i < count; i++) {
        bool more = i + 1 < count && strcmp(chips[i].driver, chips[i + 1].driver) == 0;
        char *end = stpcpy(chips[i].name, chips[i].driver);
        if (more || twin)
            sprintf(end, "-%u", (unsigned)twin);
        twin = more ? twin + 1 : 0;
    }
}

static void settle_gpus(const struct chip *chips, size_t count, const char *driver,
                        void (*settle)(struct gpu_chip *gpus, size_t count))
{
    struct gpu_chip gpus[MOST_GPUS];
    size_t found = 0;
    for (const struct chip *chip = chips; chip < chips + count && found < MOST_GPUS; chip++)
        if (strcmp(chip->driver, driver) == 0)
            gpus[found++] = (struct gpu_chip){
                .folder = chip->folder, .name = chip->name, .energy = chip->first_energy};
    if (found)
        settle(gpus, found);
}

void hwmon_add_chips(void)
{
    glob_t folders = find_paths(HWMON_FOLDER "/hwmon*");
    struct chip *chips = calloc(folders.gl_pathc + 1, sizeof *chips);
    if (chips) {
        for (size_t i = 0; i < folders.gl_pathc; i++)
            identify_chip(&chips[i], folders.gl_pathv[i]);
        name_chips(chips, folders.gl_pathc);
        enum cpu_counters cpu_counters = machine_cpu_counters();
        for (size_t i = 0; i < folders.gl_pathc; i++) {
            chips[i].number = i;
            chips[i].cpu_counters = cpu_counters;
            add_chip(&chips[i]);
            if (cpu_counters == CPU_COUNTERS_JETSON && strcmp(chips[i].driver, "ina3221") == 0)
                hwmon_add_jetson_rails(chips[i].folder, i);
            free(chips[i].device);
        }
        settle_gpus(chips, folders.gl_pathc, "amdgpu", amdgpus_settle);
        settle_gpus(chips, folders.gl_pathc, "i915", intel_gpus_settle);
        settle_gpus(chips, folders.gl_pathc, "xe", intel_gpus_settle);
    } else {
        catalog_add(NULL);
    }
    free(chips);
    globfree(&folders);
}

void hwmon_add_frequencies(void)
{
    static const char CPUS[] = "/sys/devices/system/cpu/";
    glob_t files = find_paths("/sys/devices/system/cpu/cpu[0-9]*/cpufreq/scaling_cur_freq");
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *cpu = files.gl_pathv[i] + strlen(CPUS);
        char name[NAME_SIZE];
        snprintf(name, sizeof name, "%.*s/frequency", (int)strcspn(cpu, "/"), cpu);
        struct sensor *sensor =
            catalog_add(attribute_sensor_new(&CPU_FREQUENCY, name, files.gl_pathv[i], NULL));
        if (!sensor)
            break;
        sensor->device = FIRST_CPU_DEVICE + i / CPUS_FOR_A_THREAD;
        sensor->least_period_ns = SENSOR_PERIOD_NS;
    }
    globfree(&files);
}
