/* dlopen and dlsym, made to work in the namespace as a plugin expects from Score-P. */
#pragma once

/* The program's definition of a symbol, or NULL. */
void *lookup_in_program(const char *name);

/* The definition in this namespace that the core's own hides. */
void *lookup_next(const char *name);
