#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty.h declares its own */
#include LIBIBERTY_DEMANGLE_H
#include "helpers/symbols/elf_code.h"

/* Not base/memory.h, whose names libiberty.h declares too. */
static char *name_of_fortran(const char *symbol)
{
    static const char joint[] = "_MOD_";
    const char *at = strncmp(symbol, "__", 2) == 0 ? strstr(symbol + 2, joint) : NULL;
    char *name;
    if (!at ||
        asprintf(&name, "%.*s::%s", (int)(at - symbol - 2), symbol + 2, at + strlen(joint)) < 0)
        return NULL;
    return name;
}

char *source_name_of(const char *symbol)
{
    /* Rust first, since its older symbols are valid C++ too. */
    char *name = rust_demangle(symbol, DMGL_NO_OPTS);
    if (!name)
        name = cplus_demangle_v3(symbol, DMGL_NO_OPTS);
    return name ? name : name_of_fortran(symbol);
}
