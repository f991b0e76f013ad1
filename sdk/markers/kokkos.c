/*
 * A Kokkos tool. It asks for no settings, so Kokkos fences around each kernel, and a kernel's time
 * on a GPU lies within its region.
 */
#include "markers.h"

enum { MOST_SECTIONS = 1 << 16 };

/* By id. Kokkos lets sections overlap, and gives their names only once. */
static metrihost_handle sections[MOST_SECTIONS];
static atomic_bool is_section_taken[MOST_SECTIONS];

EXPORTED void kokkosp_push_profile_region(const char *name)
{
    marker_begin(marker_tag(TOOL_KOKKOS_REGION, 0), name);
}

EXPORTED void kokkosp_pop_profile_region(void)
{
    if (!metrihost_adapter_end(marker_tag(TOOL_KOKKOS_REGION, 0)))
        metrihost_adapter_warn("a popRegion of Kokkos is ignored: its thread had no open region");
}

/* A kernel begins and ends within one call on one thread, so it needs no id. */
static void begin_kernel(const char *name, uint32_t device, uint64_t *id)
{
    *id = 0;
    marker_begin(marker_tag(TOOL_KOKKOS_KERNEL, 0), name);
}

static void end_kernel(uint64_t id)
{
    metrihost_adapter_end(marker_tag(TOOL_KOKKOS_KERNEL, 0));
}

#define KERNEL(kind)                                                                               \
    EXPORTED __typeof__(begin_kernel) kokkosp_begin_##kind __attribute__((alias("begin_kernel"))); \
    EXPORTED __typeof__(end_kernel) kokkosp_end_##kind __attribute__((alias("end_kernel")))

KERNEL(parallel_for);
KERNEL(parallel_reduce);
KERNEL(parallel_scan);

/* Kokkos passes it the two views, which are not read. */
EXPORTED void kokkosp_begin_deep_copy(void)
{
    marker_begin(marker_tag(TOOL_KOKKOS_KERNEL, 0), "Kokkos::deep_copy");
}

EXPORTED void kokkosp_end_deep_copy(void)
{
    end_kernel(0);
}

EXPORTED void kokkosp_create_profile_section(const char *name, uint32_t *id)
{
    *id = 0;
    while (*id < MOST_SECTIONS &&
           (is_section_taken[*id] || atomic_exchange(&is_section_taken[*id], true)))
        ++*id;
    if (*id < MOST_SECTIONS)
        sections[*id] = metrihost_handle_for(marker_name(name));
    else
        metrihost_adapter_warn("a section of Kokkos is left out: 65,536 others exist");
}

EXPORTED void kokkosp_destroy_profile_section(uint32_t id)
{
    if (id < MOST_SECTIONS)
        is_section_taken[id] = false;
}

EXPORTED void kokkosp_start_profile_section(uint32_t id)
{
    if (id < MOST_SECTIONS)
        metrihost_adapter_begin_handle(marker_tag(TOOL_KOKKOS_SECTION, id), sections[id]);
}

EXPORTED void kokkosp_stop_profile_section(uint32_t id)
{
    if (id < MOST_SECTIONS && !metrihost_adapter_end(marker_tag(TOOL_KOKKOS_SECTION, id)))
        metrihost_adapter_warn(
            "a stop of a Kokkos section is ignored: its thread had not started it");
}
