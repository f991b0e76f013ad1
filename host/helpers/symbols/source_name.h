/* Demangling. */
#pragma once

/* The name in the source code, without parameters; NULL if it is not mangled. Caller frees. */
char *source_name_of(const char *symbol);
