#include "inject/loader.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

struct word_range {
    uintptr_t *start;
    size_t count;
};

bool loader_is_older_than(const char *version)
{
    return strverscmp(gnu_get_libc_version(), version) < 0;
}

/* glibc 2.34 merged libpthread and libdl into libc, and made both fit for namespaces. */
static bool is_before_2_34(void)
{
    return loader_is_older_than("2.34");
}

/* struct rtld_global, whose layout is private. */
static struct word_range loader_state(void)
{
    void *start = dlvsym(RTLD_DEFAULT, "_rtld_global", "GLIBC_PRIVATE");
    Dl_info place;
    const ElfW(Sym) *symbol = NULL;
    if (!start || !dladdr1(start, &place, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
        return (struct word_range){0};
    return (struct word_range){start, symbol->st_size / sizeof(uintptr_t)};
}

static void *open_beside(void *library, const char *name)
{
    Lmid_t namespace;
    if (dlinfo(library, RTLD_DI_LMID, &namespace) < 0)
        return NULL;
    return dlmopen(namespace, name, RTLD_NOW);
}

static void restore_pointers_into(const void *library, struct word_range now,
                                  const uintptr_t *before)
{
    for (size_t i = 0; i < now.count; i++) {
        Dl_info place;
        void *owner = NULL;
        if (now.start[i] != before[i] &&
            dladdr1((void *)now.start[i], &place, &owner, RTLD_DL_LINKMAP) && owner == library)
            now.start[i] = before[i];
    }
}

/*
 * A second libpthread takes itself for the only one (__pthread_initialize_minimal): it moves the
 * calling thread to its own list, replaces the loader's hooks, and sets the handlers of SIGCANCEL
 * and SIGSETXID. The program's setuid and fork would then loop or crash, so all that is undone.
 */
static void *open_with_second_libpthread(const char *path)
{
    enum { DESCRIPTOR_WORDS = 128, MOST_LOADER_WORDS = 1024, RESERVED_SIGNALS = 2 };
    struct word_range descriptor = {(uintptr_t *)pthread_self(), DESCRIPTOR_WORDS};
    struct word_range state = loader_state();
    state.count = MIN(state.count, MOST_LOADER_WORDS);
    static uintptr_t descriptor_before[DESCRIPTOR_WORDS], state_before[MOST_LOADER_WORDS];
    static unsigned long actions[RESERVED_SIGNALS][8];
    memcpy(descriptor_before, descriptor.start, sizeof descriptor_before);
    for (size_t i = 0; i < state.count; i++)
        state_before[i] = state.start[i];
    for (int i = 0; i < RESERVED_SIGNALS; i++)
        syscall(SYS_rt_sigaction, __SIGRTMIN + i, NULL, actions[i], _NSIG / 8);

    void *library = dlmopen(LM_ID_NEWLM, path, RTLD_NOW);
    void *libpthread = library ? open_beside(library, LIBPTHREAD_SO) : NULL;
    if (!libpthread)
        return library;
    restore_pointers_into(libpthread, descriptor, descriptor_before);
    restore_pointers_into(libpthread, state, state_before);
    for (int i = 0; i < RESERVED_SIGNALS; i++)
        syscall(SYS_rt_sigaction, __SIGRTMIN + i, actions[i], NULL, _NSIG / 8);
    return library;
}

void *loader_open_namespace(const char *path)
{
    if (is_before_2_34())
        return open_with_second_libpthread(path);
    return dlmopen(LM_ID_NEWLM, path, RTLD_NOW);
}

/* An older second libdl cannot catch the loader's errors. Either finds the caller's namespace. */
void *loader_open_libdl_for(void *library)
{
    if (is_before_2_34())
        return dlmopen(LM_ID_BASE, LIBDL_SO, RTLD_NOW);
    return open_beside(library, LIBC_SO);
}

void loader_unlock(void)
{
    struct word_range state = loader_state();
    pid_t tid = (pid_t)syscall(SYS_gettid);
    for (size_t i = 0; i + sizeof(pthread_mutex_t) / sizeof *state.start <= state.count; i++) {
        pthread_mutex_t *lock = (pthread_mutex_t *)(state.start + i);
        while (lock->__data.__kind == PTHREAD_MUTEX_RECURSIVE && lock->__data.__owner == tid &&
               pthread_mutex_unlock(lock) == 0)
            continue;
    }
}

static ElfW(Dyn) * find_entry(const struct link_map *library, ElfW(Sxword) tag)
{
    /* The loader's own entry in a new namespace may have none. */
    for (ElfW(Dyn) *entry = library->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry;
    return NULL;
}

/* C++'s static destructors go with them, since an entry of this array calls __cxa_finalize. */
void loader_drop_destructors(const struct link_map *library)
{
    ElfW(Dyn) *size = find_entry(library, DT_FINI_ARRAYSZ);
    if (!size || !size->d_un.d_val)
        return;
    uintptr_t page = (uintptr_t)&size->d_un & -(uintptr_t)getpagesize();
    if (mprotect((void *)page, 1, PROT_READ | PROT_WRITE) == 0)
        size->d_un.d_val = 0;
}

bool loader_mentions(const struct link_map *library, const char *text)
{
    const ElfW(Dyn) *names = find_entry(library, DT_STRTAB), *size = find_entry(library, DT_STRSZ);
    if (!names || !size)
        return false;
    uintptr_t start = names->d_un.d_ptr;
    if (start < library->l_addr)
        start += library->l_addr; /* most loaders have done this */
    return memmem((const void *)start, size->d_un.d_val, text, strlen(text)) != NULL;
}
