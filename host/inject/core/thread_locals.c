
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "inject/core/core.h"

enum { MOST_MODULES = 64 };

/* tls_index of the ELF TLS ABI. */
struct tls_index {
    unsigned long module, offset;
};

static struct module {
    size_t id;
    const char *name;
    void *library;
    const char *image;
    ElfW(Phdr) segment;
} modules[MOST_MODULES];
static size_t module_count;

/*
 * This libc never learns that a thread has ended, so each would leave its malloc cache (tcache)
 * behind. Instead, a thread starts with libc's block as it was when its predecessor had just begun.
 */
static size_t libc_block_size, errno_offset;

struct tls_blocks {
    char *libc_block; /* that copy, or NULL */
    size_t count;
    struct tls_block {
        size_t module;
        char *address;
        void *allocation; /* NULL if the block is the loader's */
    } items[];
};

static void *(*loaders_tls_get_addr)(struct tls_index *index);

void thread_locals_start(void)
{
    loaders_tls_get_addr = lookup_next("__tls_get_addr");
}

static int note_module(struct dl_phdr_info *object, size_t size, void *unused)
{
    for (size_t i = 0; i < object->dlpi_phnum && module_count < MOST_MODULES; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_TLS && object->dlpi_tls_modid)
            modules[module_count++] = (struct module){
                .id = object->dlpi_tls_modid,
                .name = object->dlpi_name,
                .image = (const char *)object->dlpi_addr + segment->p_vaddr,
                .segment = *segment,
            };
    }
    return 0;
}

void thread_locals_survey(void)
{
    module_count = 0;
    dl_iterate_phdr(note_module, NULL);
    for (struct module *module = modules; module < modules + module_count; module++) {
        module->library = dlopen(module->name, RTLD_LAZY | RTLD_NOLOAD);
        uintptr_t block = (uintptr_t)loaders_tls_get_addr(&(struct tls_index){module->id});
        if ((uintptr_t)&errno - block < module->segment.p_memsz) {
            libc_block_size = module->segment.p_memsz;
            errno_offset = (uintptr_t)&errno - block;
        }
    }
}

static char *own_libc_block(void)
{
    char *volatile inside = (char *)&errno; /* or the compiler takes it for the bounds of an int */
    return inside - errno_offset;
}

#ifdef __x86_64__
enum { SERVES_BLOCKS = true };

/* Old compilers call it with a misaligned stack. */
__attribute__((force_align_arg_pointer)) INTERPOSE(void *, __tls_get_addr, struct tls_index *index)
{
    const struct tls_blocks *blocks = thread_state()->tls_blocks;
    for (size_t i = 0; blocks && i < blocks->count; i++)
        if (blocks->items[i].module == index->module)
            return blocks->items[i].address + index->offset;
    return loaders_tls_get_addr(index);
}
#else
/* arm64 uses TLS descriptors, which need the loader only at a block's first use. */
enum { SERVES_BLOCKS = false };
#endif

/*
 * A new thread gets memory of ours, where the loader has not given it static TLS: the program's
 * malloc may be ThreadSanitizer's, which does not know the thread yet.
 */
static bool find_block(const struct module *module, struct tls_block *block, bool is_new_thread)
{
    *block = (struct tls_block){.module = module->id};
    if (!SERVES_BLOCKS || !is_new_thread || !module->library) {
        block->address = loaders_tls_get_addr(&(struct tls_index){.module = module->id});
        return true;
    }
    if (dlinfo(module->library, RTLD_DI_TLS_DATA, &block->address) == 0 && block->address)
        return true;
    const ElfW(Phdr) *segment = &module->segment;
    if (posix_memalign(&block->allocation, MAX(segment->p_align, sizeof(void *)), segment->p_memsz))
        return false;
    block->address = block->allocation;
    memset(mempcpy(block->address, module->image, segment->p_filesz), 0,
           segment->p_memsz - segment->p_filesz);
    return true;
}

bool thread_locals_prepare(struct tls_blocks **owner, bool is_new_thread)
{
    char *libc_block = *owner ? (*owner)->libc_block : NULL;
    if (libc_block)
        memcpy(own_libc_block(), libc_block, libc_block_size);
    else if (is_new_thread && libc_block_size && (libc_block = malloc(libc_block_size)))
        memcpy(libc_block, own_libc_block(), libc_block_size);

    for (size_t i = 0; *owner && i < (*owner)->count; i++)
        free((*owner)->items[i].allocation);
    free(*owner);
    struct tls_blocks *blocks = calloc(1, sizeof *blocks + module_count * sizeof *blocks->items);
    *owner = blocks;
    if (!blocks) {
        free(libc_block);
        return false;
    }
    blocks->libc_block = libc_block;
    for (; blocks->count < module_count; blocks->count++)
        if (!find_block(&modules[blocks->count], &blocks->items[blocks->count], is_new_thread))
            return false;
    thread_state()->tls_blocks = blocks;
    return true;
}
