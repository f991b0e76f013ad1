/* What the adapters share. Each turns one tool's markers into calls of the region library. */
#pragma once

#include <stdatomic.h>
#include <string.h>

#include "../region/adapter.h"

/* Before a function whose name and type another project has fixed. */
#define EXPORTED __attribute__((visibility("default")))
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum marker_tool {
    TOOL_BY_NAME = 1, /* any whose ends bear the name */
    TOOL_NVTX_PUSH,
    TOOL_NVTX_START,
    TOOL_KOKKOS_REGION,
    TOOL_KOKKOS_KERNEL,
    TOOL_KOKKOS_SECTION,
    TOOL_OMPT,
    TOOL_CALIPER,
};

/* So that no tool ends another's calls. `id` is a count or an address. */
static inline uint64_t marker_tag(enum marker_tool tool, uint64_t id)
{
    return id << 4 | tool;
}

static inline const char *marker_name(const char *name)
{
    return name && *name ? name : "(unnamed)";
}

static inline void marker_begin(uint64_t tag, const char *name)
{
    name = marker_name(name);
    metrihost_adapter_begin(tag, name, strlen(name), CALL_REGION, NULL);
}

/* Fortran pads its names, and not every tool's wrapper trims them. */
static inline size_t marker_trimmed_length(const char *name)
{
    size_t length = strlen(name);
    while (length > 1 && name[length - 1] == ' ')
        length--;
    return length;
}

static inline void marker_begin_named(const char *name, enum call_kind kind)
{
    name = marker_name(name);
    metrihost_adapter_begin(marker_tag(TOOL_BY_NAME, 0), name, marker_trimmed_length(name), kind,
                            NULL);
}

static inline void marker_end_named(const char *name)
{
    name = marker_name(name);
    metrihost_adapter_end_named(name, marker_trimmed_length(name));
}

static inline size_t marker_fortran_length(const char *name, size_t length)
{
    length = strnlen(name, length);
    while (length && name[length - 1] == ' ')
        length--;
    return length;
}

static inline void marker_begin_fortran(const char *name, size_t length)
{
    metrihost_adapter_begin(marker_tag(TOOL_BY_NAME, 0), name, marker_fortran_length(name, length),
                            CALL_REGION, NULL);
}

static inline void marker_end_fortran(const char *name, size_t length)
{
    metrihost_adapter_end_named(name, marker_fortran_length(name, length));
}

/*
 * For a function that stands before a library's own: calls that one, or gives `otherwise` if there
 * is none. A region begins after such a call and ends before one, so it lacks the library's time.
 */
#define CALL_REAL(function, otherwise, ...)                                                        \
    ({                                                                                             \
        static struct real_function real = {.name = #function};                                    \
        __typeof__(function) *address = real_address(&real);                                       \
        address ? address(__VA_ARGS__) : (otherwise);                                              \
    })

#define NOTHING ((void)0)

struct real_function {
    const char *name;
    void *_Atomic address;
    atomic_bool is_looked_up;
};

/* NULL if there is none. Keeps errno. In real.c, or in in_place/ where we are the library. */
void *real_find(const char *name);

static inline void *real_address(struct real_function *function)
{
    if (!atomic_load_explicit(&function->is_looked_up, memory_order_acquire)) {
        function->address = real_find(function->name);
        function->is_looked_up = true;
    }
    return atomic_load_explicit(&function->address, memory_order_relaxed);
}
