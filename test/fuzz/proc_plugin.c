/* The input is the text of each file in /proc and in a cgroup that the plugin `proc` reads. */
#include "../../plugins/proc/plugin.h"
#include "input_as_files.h"

static const char *any_folder(const char *controller)
{
    return "/sys/fs/cgroup";
}

static void read_files(pid_t pid)
{
    static const struct metrihost_target cgroup = {.cgroup_folder = any_folder};
    struct usage usage = machine_read(MACHINE_QUANTITIES);
    network_read(&usage);
    cgroup_read(&cgroup, cgroup_quantities(&cgroup));
    struct proc_process process;
    process_init(&process, pid);
    process_read(&process, TREE_QUANTITIES, true);
    process_list_children(&process, ignore_task, NULL);
    process_release(&process);
    cgroup_close();
    network_close();
    machine_close();
}
