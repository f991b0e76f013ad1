/*
 * metrihost-symbols reads the programs and libraries of a run for the recorder. It is a process of
 * its own since a file may crash libdw, or lie on a file system that hangs.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "common/clock.h"
#include "helpers/symbols/debug_file.h"
#include "helpers/symbols/elf_code.h"
#include "helpers/symbols/perf_map.h"

enum { MOST_HELD_FILES = 900, MOST_PERF_MAPS = 256 };

struct held_file {
    struct file_version {
        uint64_t inode;
        uint64_t version;
    } key;
    int fd;
    struct elf_code *code; /* NULL until it is needed */
    UT_hash_handle hh;
};

struct jit_process {
    struct process_image {
        int64_t pid;
        uint64_t began;
    } key;
    uid_t user;
    struct perf_map map;
    UT_hash_handle hh;
};

static struct held_file *held_files; /* the one that was used last comes last */
static struct jit_process *jit_processes;

static uint64_t time_of_change(const struct stat *status)
{
    return (uint64_t)status->st_mtim.tv_sec * NS_PER_S + (uint64_t)status->st_mtim.tv_nsec;
}

/* Some build systems give every file the same time. */
static uint64_t version_of(const struct stat *status, const char *path)
{
    return time_of_change(status) + (uint64_t)status->st_size + checksum_of_text(path);
}

/* A rebuilt file often gets the old one's inode. A time in the future is a file server's error. */
static bool is_as_mapped(const struct stat *status, const struct code_origin *origin)
{
    uint64_t changed = time_of_change(status);
    return status->st_ino == origin->inode &&
           (changed <= origin->wall_time || changed > clock_read(CLOCK_REALTIME));
}

/* While the process lives, /proc also leads to a file that is deleted, or in a container. */
static int open_mapped_file(const struct symbols_question *question, struct stat *status)
{
    const struct code_origin *origin = &question->origin;
    AUTO_FREE char *in_its_root = xasprintf("/proc/%d/root%s", origin->pid, question->path);
    AUTO_FREE char *program = xasprintf("/proc/%d/exe", origin->pid);
    AUTO_FREE char *mapping = xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, origin->pid,
                                        origin->start, origin->end);
    const char *paths[] = {in_its_root, question->path, program, mapping};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        int fd = regular_file_open(paths[i], 0);
        if (fd < 0)
            continue;
        if (fstat(fd, status) == 0 && is_as_mapped(status, origin))
            return fd;
        close(fd);
    }
    return -1;
}

static void release(struct held_file *file)
{
    HASH_DEL(held_files, file);
    elf_code_free(file->code);
    close(file->fd);
    free(file);
}

static struct held_file *find_held(struct file_version key)
{
    struct held_file *file;
    HASH_FIND(hh, held_files, &key, sizeof key, file); // NOLINT: the key is whole
    if (file) {
        HASH_DEL(held_files, file);
        HASH_ADD(hh, held_files, key, sizeof key, file);
    }
    return file;
}

/* One that an earlier process mapped too, and that has been deleted since. */
static struct held_file *find_deleted(const struct symbols_question *question)
{
    struct stat status;
    for (struct held_file *file = held_files; file; file = file->hh.next)
        if (file->key.inode == question->origin.inode && fstat(file->fd, &status) == 0 &&
            is_as_mapped(&status, &question->origin) &&
            file->key.version == version_of(&status, question->path))
            return file;
    return NULL;
}

static struct held_file *hold(const struct symbols_question *question)
{
    struct stat status;
    int fd = open_mapped_file(question, &status);
    if (fd < 0)
        return find_deleted(question);
    struct file_version key = {.inode = status.st_ino,
                               .version = version_of(&status, question->path)};
    struct held_file *file = find_held(key);
    if (file) {
        close(fd);
        return file;
    }
    if (HASH_COUNT(held_files) == MOST_HELD_FILES)
        release(held_files);
    HASH_FIND_OR_ADD(held_files, key, key, file); // NOLINT: the key is whole
    file->fd = fd;
    return file;
}

static void answer_of_file(const struct symbols_question *question, struct symbols_answer *answer)
{
    struct held_file *file = find_held(
        (struct file_version){.inode = question->origin.inode, .version = question->version});
    if (!file)
        file = hold(question);
    struct stat status;
    if (!file || fstat(file->fd, &status) != 0 ||
        version_of(&status, question->path) != question->version) {
        answer->state = CODE_GONE;
        return;
    }
    if (!file->code)
        file->code = elf_code_new(elf_begin(file->fd, ELF_C_READ_MMAP, NULL), question->path);
    if (file->code)
        elf_code_answer(file->code, question, answer);
    else
        answer->state = CODE_DAMAGED;
}

/* Every 64-bit process has the same. */
static void answer_of_vdso(const struct symbols_question *question, struct symbols_answer *answer)
{
    static struct elf_code *vdso;
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!vdso && header) {
        size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
        vdso = elf_code_new(elf_memory(memcpy(xcalloc(size, 1), header, size), size), "");
    }
    if (vdso)
        elf_code_answer(vdso, question, answer);
    else
        answer->state = CODE_GONE;
}

static struct jit_process *find_jit_process(const struct code_origin *origin)
{
    struct process_image key = {.pid = origin->pid, .began = origin->wall_time};
    struct jit_process *process;
    HASH_FIND(hh, jit_processes, &key, sizeof key, process); // NOLINT: the key is whole
    if (process)
        return process;
    if (HASH_COUNT(jit_processes) == MOST_PERF_MAPS) {
        struct jit_process *oldest = jit_processes;
        HASH_DEL(jit_processes, oldest);
        perf_map_free(&oldest->map);
        free(oldest);
    }
    HASH_FIND_OR_ADD(jit_processes, key, key, process);
    struct stat status;
    AUTO_FREE char *folder = xasprintf("/proc/%d", origin->pid);
    process->user = stat(folder, &status) == 0 ? status.st_uid : geteuid();
    return process;
}

/* Anyone can write to /tmp, and maps of earlier processes with this id stay there. */
static bool is_map_of(const struct jit_process *process, const struct stat *status)
{
    const uint64_t rounding = 20 * NS_PER_MS; /* a file's time is that of the kernel's last tick */
    return (status->st_uid == process->user || status->st_uid == geteuid()) &&
           time_of_change(status) + rounding >= process->key.began;
}

static void answer_of_jit(const struct symbols_question *question, struct symbols_answer *answer)
{
    struct jit_process *process = find_jit_process(&question->origin);
    AUTO_FREE char *path = xasprintf("/tmp/perf-%d.map", question->origin.pid);
    int fd = regular_file_open(path, O_NOFOLLOW);
    if (fd >= 0) {
        FILE *file = must(fdopen(fd, "r"));
        struct stat status;
        if (fstat(fd, &status) == 0 && is_map_of(process, &status)) {
            if (status.st_size < process->map.bytes_read)
                perf_map_free(&process->map);
            perf_map_read(&process->map, file);
        }
        fclose(file);
    }
    perf_map_answer(&process->map, question->offset, answer);
}

static void answer_question(const struct symbols_question *question, struct symbols_answer *answer)
{
    if (question->kind == ASK_HOLD) {
        const struct held_file *file = hold(question);
        answer->state = file ? CODE_READ : CODE_GONE;
        answer->version = file ? file->key.version : 0;
    } else if (question->origin.kind == ORIGIN_FILE) {
        answer_of_file(question, answer);
    } else if (question->origin.kind == ORIGIN_VDSO) {
        answer_of_vdso(question, answer);
    } else {
        answer_of_jit(question, answer);
    }
}

int main(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    elf_version(EV_CURRENT);
    struct symbols_question question;
    while (recv(STDIN_FILENO, &question, sizeof question, 0) > 0) {
        struct symbols_answer answer = {0};
        answer_question(&question, &answer);
        if (send(STDIN_FILENO, &answer, sizeof answer, MSG_NOSIGNAL) < 0)
            break;
    }
    return 0;
}
