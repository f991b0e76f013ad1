/* What a plugin has added to its process: threads and descriptors. */
#include "helpers/worker/inspect.h"
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static int count_entries(const char *path, bool (*counts)(int number))
{
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.' && counts((int)strtol(entry->d_name, NULL, 10));
    closedir(folder);
    return count;
}

static bool is_other_thread(int tid)
{
    return tid != getpid();
}

int inspect_count_threads(void)
{
    enum { LOOKS = 40, PAUSE_US = 5000 };
    int count;
    for (int i = 0; (count = count_entries("/proc/self/task", is_other_thread)) && i < LOOKS; i++)
        usleep(PAUSE_US);
    return count;
}

static bool is_inheritable(int fd)
{
    return !(fcntl(fd, F_GETFD) & FD_CLOEXEC);
}

int inspect_count_inheritable(void)
{
    return count_entries("/proc/self/fd", is_inheritable);
}
