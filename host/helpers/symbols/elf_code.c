#include "helpers/symbols/elf_code.h"

#include <dwarf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "helpers/symbols/arm64_code.h"
#include "helpers/symbols/cfi.h"
#include "helpers/symbols/debug_file.h"
#include "helpers/symbols/line_table.h"
#include "helpers/symbols/symbol_table.h"

/* The dynamic loader's entry point has no CFI. Its calls lie within this many bytes. */
enum { ENTRY_CODE_SIZE = 64 };

struct elf_code {
    Elf *elf;
    Elf *debug;
    Elf *mini_debug;
    char *mini_debug_image;
    Dwarf_CFI *eh_frame;
    struct symbol_table symbols;
    struct line_table lines;
    bool has_read_own_lines;
    bool has_read_debug_lines;
    Elf_Data *fde_index; /* .eh_frame_hdr, or NULL */
    uint64_t fde_index_address;
};

/* .eh_frame_hdr as every linker writes it. The entries that follow are sorted. */
struct fde_index_header {
    uint8_t version;
    uint8_t eh_frame_encoding;
    uint8_t count_encoding;
    uint8_t entry_encoding;
    int32_t eh_frame;
    uint32_t count;
};

/* Both count from the start of .eh_frame_hdr. */
struct fde_index_entry {
    int32_t function;
    int32_t fde;
};

struct elf_code *elf_code_new(Elf *elf, const char *path)
{
    if (!elf || gelf_getclass(elf) != ELFCLASS64) {
        elf_end(elf);
        return NULL;
    }
    struct elf_code *code = xcalloc(1, sizeof *code);
    code->elf = elf;
    code->debug = debug_file_open(elf, path);
    code->mini_debug = debug_file_unpack(elf, &code->mini_debug_image);
    code->eh_frame = dwarf_getcfi_elf(elf);
    symbol_table_add(&code->symbols, elf);
    symbol_table_add(&code->symbols, code->debug);
    symbol_table_add(&code->symbols, code->mini_debug);
    symbol_table_sort(&code->symbols);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_GNU_EH_FRAME)
            continue;
        code->fde_index =
            elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_BYTE);
        code->fde_index_address = segment.p_vaddr;
    }
    return code;
}

void elf_code_free(struct elf_code *code)
{
    if (!code)
        return;
    line_table_close(&code->lines);
    free(code->symbols.items);
    dwarf_cfi_end(code->eh_frame);
    elf_end(code->mini_debug);
    free(code->mini_debug_image);
    elf_end(code->debug);
    elf_end(code->elf);
    free(code);
}

static bool find_address(Elf *elf, uint64_t offset, uint64_t *address)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz) {
            *address = offset - segment.p_offset + segment.p_vaddr;
            return true;
        }
    }
    return false;
}

/* Where the last FDE at or before `address` begins, or 0. libdw tells only of a row's range. */
static uint64_t find_fde_start(const struct elf_code *code, uint64_t address)
{
    struct fde_index_header header;
    struct fde_index_entry entry;
    if (!code->fde_index || code->fde_index->d_size < sizeof header)
        return 0;
    const char *bytes = code->fde_index->d_buf;
    memcpy(&header, bytes, sizeof header);
    if (header.eh_frame_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
        header.count_encoding != DW_EH_PE_udata4 ||
        header.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        header.count > (code->fde_index->d_size - sizeof header) / sizeof entry)
        return 0;
    uint64_t found = 0;
    for (size_t low = 0, high = header.count; low < high;) {
        size_t middle = (low + high) / 2;
        memcpy(&entry, bytes + sizeof header + middle * sizeof entry, sizeof entry);
        uint64_t start = code->fde_index_address + (uint64_t)entry.function;
        if (start <= address) {
            found = start;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

static bool is_in_plt(Elf *elf, uint64_t address)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got"};
    GElf_Shdr header;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (gelf_getshdr(elf_section_named(elf, names[i]), &header) &&
            address - header.sh_addr < header.sh_size)
            return true;
    return false;
}

static void guess_rule(const struct elf_code *code, uint64_t offset, uint64_t address,
                       struct frame_rule *rule)
{
    Elf *elf = code->elf;
    const struct elf_symbol *symbol = symbol_table_before(&code->symbols, address);
    bool has_symbol = symbol && address - symbol->address < symbol->size;
    GElf_Ehdr header;
    if (gelf_getehdr(elf, &header) && address - header.e_entry < ENTRY_CODE_SIZE)
        rule->kind = RULE_OUTERMOST;
    else if (is_in_plt(elf, address))
        cfi_rule_of_stub(0, rule);
    else if (!has_symbol ||
             !arm64_rule_of_prologue(elf, offset - (address - symbol->address), offset, rule))
        cfi_rule_of_frame_pointer(rule);
}

static bool is_compressed(Elf *debug)
{
    GElf_Shdr header;
    return gelf_getshdr(elf_section_named(debug, ".debug_info"), &header) &&
           header.sh_flags & SHF_COMPRESSED;
}

/* A distribution's debug files are compressed, and every stack passes through the C library. */
static void read_lines(struct elf_code *code, const struct symbols_question *question)
{
    if (question->lines >= LINES_AT_HAND && !code->has_read_own_lines) {
        code->has_read_own_lines = true;
        line_table_open(&code->lines, code->elf);
    }
    if (question->lines < LINES_UNCOMPRESSED || !code->debug || code->lines.ranges.count ||
        code->has_read_debug_lines)
        return;
    if (question->lines == LINES_ANYWHERE || !is_compressed(code->debug)) {
        code->has_read_debug_lines = true;
        line_table_close(&code->lines);
        line_table_open(&code->lines, code->debug);
    }
}

static void name_by_symbol(const struct elf_symbol *symbol, struct symbols_answer *answer)
{
    AUTO_FREE char *bare = xstrndup(symbol->name, strcspn(symbol->name, "@"));
    AUTO_FREE char *name = source_name_of(bare);
    snprintf(answer->name, sizeof answer->name, "%s", name ? name : bare);
    if (name)
        snprintf(answer->symbol, sizeof answer->symbol, "%s", bare);
}

void elf_code_answer(struct elf_code *code, const struct symbols_question *question,
                     struct symbols_answer *answer)
{
    uint64_t address, start = 0;
    if (!find_address(code->elf, question->offset, &address)) {
        answer->state = CODE_DAMAGED;
        return;
    }
    read_lines(code, question);
    if (cfi_rule(code->eh_frame, address, &answer->rule))
        start = find_fde_start(code, address);
    else if (!cfi_rule(dwarf_getcfi(code->lines.dwarf), address, &answer->rule))
        guess_rule(code, question->offset, address, &answer->rule);
    /* Where an old kernel's vDSO has CFI for this, it skips the interrupted function. */
    arm64_rule_of_sigreturn(code->elf, question->offset, &answer->rule);

    const char *module = basename(question->path);
    const struct elf_symbol *symbol = symbol_table_before(&code->symbols, address);
    answer->is_unnamed =
        !symbol || (address - symbol->address >= symbol->size && symbol->address != start);
    if (!answer->is_unnamed) {
        start = symbol->address;
        name_by_symbol(symbol, answer);
    } else if (answer->rule.kind == RULE_SIGNAL) {
        snprintf(answer->name, sizeof answer->name, "%s+signal", module);
    } else if (is_in_plt(code->elf, address)) {
        snprintf(answer->name, sizeof answer->name, "%s+plt", module);
    } else if (start) {
        snprintf(answer->name, sizeof answer->name, "%s+0x%" PRIx64, module, start);
    }
    answer->line = line_table_find(&code->lines, address, answer->file);
    answer->function_line = line_table_find_entry(&code->lines, start, answer->function_file);
}
