/* glibc finds the scope and RUNPATH by the return address, so both functions end in tail calls. */

#include "inject/core/agent_plugin.h"
#include "inject/core/core.h"

void *lookup_in_program(const char *name)
{
    return agent->dlsym(agent->dlopen(NULL, RTLD_NOW), name);
}

void *lookup_next(const char *name)
{
    void *volatile symbol = agent->dlsym(RTLD_NEXT, name); /* no tail call: the next after us */
    return symbol;
}

/* A new namespace has no global scope that could grow, and RTLD_GLOBAL crashes the loader. */
INTERPOSE(void *, dlopen, const char *file, int mode)
{
    /* NODELETE, since thread_locals.c keeps the addresses of a library's variables. */
    return agent->dlopen(file, (mode & ~RTLD_GLOBAL) | RTLD_NODELETE);
}

/* A plugin that searches the global scope wants the program's symbol, such as one to watch. */
INTERPOSE(void *, dlsym, void *library, const char *name)
{
    if (library == RTLD_DEFAULT && agent_plugin_holds(__builtin_return_address(0))) {
        void *symbol = lookup_in_program(name);
        if (symbol)
            return symbol;
    }
    return agent->dlsym(library, name);
}

INTERPOSE(char *, dlerror, void)
{
    return agent->dlerror();
}
