/* The input is a perf map, a rule with a stack to unwind, and the vDSO's .eh_frame_hdr table. */
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>

#include "helpers/symbols/elf_code.h"
#include "helpers/symbols/perf_map.h"
#include "record/stacks/unwind.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void try_perf_map(const uint8_t *data, size_t size)
{
    CLEANUP(perf_map_free) struct perf_map map = {0};
    FILE *file = must(fmemopen((void *)data, size, "r"));
    perf_map_read(&map, file);
    fclose(file);
    array_for_each (entry, &map.entries) {
        struct symbols_answer answer = {0};
        perf_map_answer(&map, entry->start, &answer);
        if (answer.is_unnamed)
            abort();
    }
}

static void try_rule(const uint8_t *data, size_t size)
{
    struct rule_step steps[RULE_MOST_STEPS];
    size_t count = MIN(size / sizeof *steps, RULE_MOST_STEPS);
    memcpy(steps, data, count * sizeof *steps);
    struct unwind_cursor cursor = {.stack = data, .stack_size = size};
    for (int depth = 0; depth < 4; depth++)
        if (!unwind_step(&cursor, steps, count))
            break;
}

static void try_fde_index(const uint8_t *data, size_t size)
{
    const Elf64_Ehdr *vdso = (const void *)getauxval(AT_SYSINFO_EHDR);
    size_t length = vdso->e_shoff + (size_t)vdso->e_shnum * vdso->e_shentsize;
    AUTO_FREE char *image = memcpy(xcalloc(length, 1), vdso, length);
    const Elf64_Phdr *segments = (const void *)(image + vdso->e_phoff);
    for (size_t i = 0; i < vdso->e_phnum; i++)
        if (segments[i].p_type == PT_GNU_EH_FRAME)
            for (size_t at = 0; at < MIN(size, segments[i].p_filesz); at++)
                ((uint8_t *)image)[segments[i].p_offset + at] ^= data[at];
    elf_version(EV_CURRENT);
    struct elf_code *code = must(elf_code_new(elf_memory(image, length), ""));
    for (size_t offset = size % 256; offset < length; offset += 256) {
        struct symbols_answer answer = {0};
        elf_code_answer(code, &(struct symbols_question){.offset = offset}, &answer);
    }
    elf_code_free(code);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    try_perf_map(data, size);
    try_rule(data, size);
    try_fde_index(data, size);
    return 0;
}
