#include "common/program.h"

#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The kernel's limits. */
enum { SCRIPT_LINE_SIZE = 256, MOST_INTERPRETERS = 5 };

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name for our own header
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

bool program_is_executable(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_mode & 0111;
}

const char *program_find(const char *name, char found[PATH_MAX])
{
    if (strchr(name, '/'))
        return program_is_executable(name) ? name : NULL;
    const char *folders = getenv("PATH");
    for (const char *folder = folders ? folders : "/bin:/usr/bin";; folder++) {
        size_t length = strcspn(folder, ":");
        if (length + strlen(name) + 2 <= PATH_MAX) {
            char *end = mempcpy(found, folder, length);
            stpcpy(stpcpy(end, length ? "/" : ""), name);
            if (program_is_executable(found) && access(found, X_OK) == 0)
                return found;
        }
        folder += length;
        if (!*folder)
            return NULL;
    }
}

/* The loader then ignores LD_PRELOAD. */
static bool gains_privilege(const char *path)
{
    struct stat status;
    struct statvfs mount;
    if (stat(path, &status) < 0)
        return false;
    bool asks = (status.st_mode & S_ISUID && status.st_uid != getuid()) ||
                (status.st_mode & S_ISGID && status.st_gid != getgid()) ||
                (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
    return asks && statvfs(path, &mount) == 0 && !(mount.f_flag & ST_NOSUID) &&
           prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1;
}

static bool has_soname(int fd, const ElfW(Phdr) * dynamic)
{
    ElfW(Dyn) entry;
    for (size_t at = 0; at < dynamic->p_filesz; at += sizeof entry) {
        if (pread(fd, &entry, sizeof entry, (off_t)(dynamic->p_offset + at)) != sizeof entry ||
            entry.d_tag == DT_NULL)
            break;
        if (entry.d_tag == DT_SONAME)
            return true;
    }
    return false;
}

static enum program_kind inspect_elf(int fd, const ElfW(Ehdr) * header)
{
    if (header->e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
        header->e_machine != __ehdr_start.e_machine)
        return PROGRAM_FOREIGN;
    for (size_t i = 0; i < header->e_phnum; i++) {
        ElfW(Phdr) segment;
        if (pread(fd, &segment, sizeof segment, (off_t)(header->e_phoff + i * sizeof segment)) !=
            sizeof segment)
            return PROGRAM_ORDINARY;
        if (segment.p_type == PT_INTERP) {
            char loader[SCRIPT_LINE_SIZE] = "";
            bool is_musl = pread(fd, loader, sizeof loader - 1, (off_t)segment.p_offset) > 0 &&
                           strstr(loader, "ld-musl");
            return is_musl ? PROGRAM_FOREIGN : PROGRAM_ORDINARY;
        }
        /* The loader itself, run as a command. */
        if (segment.p_type == PT_DYNAMIC && has_soname(fd, &segment))
            return PROGRAM_ORDINARY;
    }
    return PROGRAM_STATIC;
}

enum program_kind program_inspect(const char *path)
{
    union {
        ElfW(Ehdr) elf;
        char line[SCRIPT_LINE_SIZE + 1];
    } head;
    char interpreter[sizeof head.line];
    for (int depth = 0; depth < MOST_INTERPRETERS; depth++) {
        int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        memset(&head, 0, sizeof head);
        bool is_elf = pread(fd, &head, SCRIPT_LINE_SIZE, 0) >= (ssize_t)sizeof head.elf &&
                      memcmp(head.elf.e_ident, ELFMAG, SELFMAG) == 0;
        enum program_kind kind = is_elf ? inspect_elf(fd, &head.elf) : PROGRAM_ORDINARY;
        if (fd >= 0)
            close(fd);
        if (memcmp(head.line, "#!", 2) != 0)
            return kind == PROGRAM_ORDINARY && gains_privilege(path) ? PROGRAM_PRIVILEGED : kind;
        char *word = head.line + 2 + strspn(head.line + 2, " \t");
        word[strcspn(word, " \t\n")] = '\0';
        path = memcpy(interpreter, word, strlen(word) + 1);
    }
    return PROGRAM_ORDINARY;
}

const char *program_obstacle(enum program_kind kind)
{
    static const char *const obstacles[] = {
        [PROGRAM_STATIC] = "statically linked",
        [PROGRAM_PRIVILEGED] = "setuid, setgid or has file capabilities",
        [PROGRAM_FOREIGN] = "built for another architecture or C library",
    };
    return kind < PROGRAM_KIND_COUNT ? obstacles[kind] : NULL;
}
