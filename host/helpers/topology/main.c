/*
 * Prints the machine's topology as lines of KEY=VALUE, for the facts machine.KEY. A program of its
 * own, since loading hwloc would slow every start, and its discovery is best kept out of the
 * recorder.
 */
#include <hwloc.h>
#include <stdio.h>
#include <stdlib.h>

static void print_count(hwloc_topology_t topology, hwloc_obj_type_t type, const char *key)
{
    int count = hwloc_get_nbobjs_by_type(topology, type);
    if (count > 0)
        printf("%s=%d\n", key, count);
}

static void print_cpus_of_each(hwloc_topology_t topology, hwloc_obj_type_t type, const char *key)
{
    printf("%s=", key);
    for (hwloc_obj_t object = NULL;
         (object = hwloc_get_next_obj_by_type(topology, type, object));) {
        char *list;
        if (hwloc_bitmap_list_asprintf(&list, object->cpuset) < 0)
            exit(EXIT_FAILURE);
        printf("%s%s", object->logical_index ? ";" : "", list);
        free(list);
    }
    putchar('\n');
}

int main(void)
{
    /* Its plugins find devices, and its x86 backend would move us to every CPU in turn. */
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) < 0)
        return EXIT_FAILURE;
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    if (hwloc_topology_load(topology) < 0)
        return EXIT_FAILURE;

    print_count(topology, HWLOC_OBJ_PACKAGE, "packages");
    print_count(topology, HWLOC_OBJ_CORE, "cores");
    print_count(topology, HWLOC_OBJ_NUMANODE, "numa_nodes");
    print_cpus_of_each(topology, HWLOC_OBJ_NUMANODE, "numa_cpus");
    int cores = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE);
    if (cores > 0 && cores < hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU))
        print_cpus_of_each(topology, HWLOC_OBJ_CORE, "core_cpus");
    hwloc_topology_destroy(topology);
    return EXIT_SUCCESS;
}
