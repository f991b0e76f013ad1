#include "agent/quiet.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int quiet_divert_stdout(void)
{
    /* What the program has left in the buffer must be neither diverted nor written twice. */
    int saved = __fpending(stdout) ? -1 : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (saved >= 0 && (fcntl(STDOUT_FILENO, F_GETFD) || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)) {
        close(saved);
        return -1;
    }
    return saved;
}

void quiet_restore_stdout(int saved)
{
    if (saved < 0)
        return;
    if (__fpending(stdout))
        fflush(stdout);
    dup2(saved, STDOUT_FILENO);
    close(saved);
}

__attribute__((format(printf, 1, 0))) static int our_vprintf(const char *format, va_list arguments)
{
    return vfprintf(stderr, format, arguments);
}

#define PRINT_ARGUMENTS_AFTER(format)                                                              \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    int length = our_vprintf(format, arguments);                                                   \
    va_end(arguments);                                                                             \
    return length

__attribute__((format(printf, 1, 2))) static int our_printf(const char *format, ...)
{
    PRINT_ARGUMENTS_AFTER(format);
}

__attribute__((format(printf, 2, 3))) static int our_printf_chk(int level, const char *format, ...)
{
    PRINT_ARGUMENTS_AFTER(format);
}

static int our_puts(const char *text)
{
    return fprintf(stderr, "%s\n", text);
}

static int our_putchar(int character)
{
    return fputc(character, stderr);
}

static ssize_t our_write(int fd, const void *bytes, size_t size)
{
    return write(fd == STDOUT_FILENO ? STDERR_FILENO : fd, bytes, size);
}

static void *replacement_for(const char *symbol, void *handle)
{
    const struct {
        const char *symbol;
        void *replacement;
    } table[] = {
        {"stdout", &stderr},      {"printf", our_printf}, {"__printf_chk", our_printf_chk},
        {"vprintf", our_vprintf}, {"puts", our_puts},     {"putchar", our_putchar},
        {"write", our_write},
    };
    for (size_t i = 0; i < sizeof table / sizeof *table; i++)
        if (strcmp(symbol, table[i].symbol) == 0)
            return table[i].replacement;
    /* The program's own first: it may hold the one copy of the object that is constructed. */
    if (strcmp(symbol, "_ZSt4cout") == 0)
        return dlsym(RTLD_DEFAULT, "_ZSt4cerr") ?: dlsym(handle, "_ZSt4cerr");
    return NULL;
}

/* Most loaders make the addresses among these absolute. */
static uintptr_t dynamic_entry(const struct link_map *library, ElfW(Sxword) tag, bool is_address)
{
    for (const ElfW(Dyn) *entry = library->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_ptr +
                   (is_address && entry->d_un.d_ptr < library->l_addr ? library->l_addr : 0);
    return 0;
}

static void rebind(void *handle, const struct link_map *library, ElfW(Sxword) table_tag,
                   ElfW(Sxword) size_tag)
{
    const ElfW(Rela) *relocations = (const void *)dynamic_entry(library, table_tag, true);
    const ElfW(Sym) *symbols = (const void *)dynamic_entry(library, DT_SYMTAB, true);
    const char *names = (const char *)dynamic_entry(library, DT_STRTAB, true);
    size_t count = dynamic_entry(library, size_tag, false) / sizeof *relocations;
    uintptr_t page_size = (uintptr_t)getpagesize();
    for (size_t i = 0; relocations && symbols && i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        if (!symbol->st_name || symbol->st_shndx != SHN_UNDEF)
            continue;
        char *replacement = replacement_for(names + symbol->st_name, handle);
        uintptr_t slot = library->l_addr + relocations[i].r_offset;
        if (replacement &&
            mprotect((void *)(slot & -page_size), page_size, PROT_READ | PROT_WRITE) == 0)
            *(void **)slot = replacement + relocations[i].r_addend;
    }
}

void quiet_library(void *handle)
{
    struct link_map *library;
    /* Every 64-bit machine in use has relocations of this one form. */
    if (sizeof(void *) != 8 || dlinfo(handle, RTLD_DI_LINKMAP, &library) < 0)
        return;
    rebind(handle, library, DT_RELA, DT_RELASZ);
    rebind(handle, library, DT_JMPREL, DT_PLTRELSZ);
    dlerror();
}
