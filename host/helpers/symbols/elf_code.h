/* Answers for the addresses of one program or library. */
#pragma once

#include <gelf.h>

#include "helpers/symbols/protocol.h"

struct elf_code;

/* Takes `elf` over, which may be NULL. Returns NULL unless it is a 64-bit ELF file. */
struct elf_code *elf_code_new(Elf *elf, const char *path);
void elf_code_free(struct elf_code *code);

/* Fills in `answer`, which is zeroed. */
void elf_code_answer(struct elf_code *code, const struct symbols_question *question,
                     struct symbols_answer *answer);

/* source_name.c: demangled, without parameters; NULL if it is not mangled. The caller frees it. */
char *source_name_of(const char *symbol);
