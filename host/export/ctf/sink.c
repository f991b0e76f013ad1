#include "export/ctf/sink.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "common/fail.h"
#include "export/ctf/classes.h"

enum { NEARLY_FULL = 8 << 20 };

static bt_component_class_initialize_method_status
begin_source(bt_self_component_source *source, bt_self_component_source_configuration *unused,
             const bt_value *parameters, void *data)
{
    struct sink *sink = data;
    sink->source = bt_self_component_source_as_self_component(source);
    bt_self_component_set_data(sink->source, sink);
    must_set(bt_self_component_source_add_output_port(source, "out", NULL, NULL));
    return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_OK;
}

static bt_message_iterator_class_initialize_method_status
begin_iterator(bt_self_message_iterator *iterator, bt_self_message_iterator_configuration *unused,
               bt_self_component_port_output *port)
{
    struct sink *sink =
        bt_self_component_get_data(bt_self_message_iterator_borrow_component(iterator));
    sink->iterator = iterator;
    bt_self_message_iterator_set_data(iterator, sink);
    return BT_MESSAGE_ITERATOR_CLASS_INITIALIZE_METHOD_STATUS_OK;
}

/*
 * Streams follow one another, each in time order. A muxer would need them interleaved, with a
 * descriptor open for each; the CTF writer does not.
 */
static bt_message_iterator_class_next_method_status
next_messages(bt_self_message_iterator *iterator, bt_message_array_const messages,
              uint64_t capacity, uint64_t *count)
{
    struct sink *sink = bt_self_message_iterator_get_data(iterator);
    for (*count = 0; *count < capacity && sink->taken < sink->queued;)
        messages[(*count)++] = sink->queue[sink->taken++];
    return *count ? BT_MESSAGE_ITERATOR_CLASS_NEXT_METHOD_STATUS_OK
                  : BT_MESSAGE_ITERATOR_CLASS_NEXT_METHOD_STATUS_AGAIN;
}

/* The writer does not pass on the system's error, so look for the likeliest. */
static int writer_failed(const struct sink *sink)
{
    struct statvfs disk;
    bool full = statvfs(sink->folder, &disk) == 0 &&
                (disk.f_bavail * disk.f_frsize < NEARLY_FULL || (disk.f_files && !disk.f_favail));
    bt_current_thread_clear_error();
    if (full)
        return fail(ENOSPC, "%m");
    return fail(EIO, "babeltrace's CTF writer failed; check your quota and `ulimit -f`");
}

/* Before it writes anything. */
static int writer_refused(void)
{
    const bt_error *causes = bt_current_thread_take_error();
    int error = fail(EINVAL, "babeltrace %u.%u cannot set up its CTF writer: %s",
                     bt_version_get_major(), bt_version_get_minor(),
                     causes ? bt_error_cause_get_message(bt_error_borrow_cause_by_index(causes, 0))
                            : "it gives no cause");
    if (causes)
        bt_error_release(causes);
    return error;
}

static int run_once(struct sink *sink)
{
    return bt_graph_run_once(sink->graph) < 0 ? writer_failed(sink) : 0;
}

static const bt_component_source *add_source(struct sink *sink)
{
    bt_message_iterator_class *iterator = must(bt_message_iterator_class_create(next_messages));
    bt_message_iterator_class_set_initialize_method(iterator, begin_iterator);
    bt_component_class_source *kind = must(bt_component_class_source_create("otf2", iterator));
    bt_component_class_source_set_initialize_method(kind, begin_source);
    const bt_component_source *source = NULL;
    must_set(bt_graph_add_source_component_with_initialize_method_data(
        sink->graph, kind, "source", NULL, sink, BT_LOGGING_LEVEL_NONE, &source));
    bt_component_class_source_put_ref(kind);
    bt_message_iterator_class_put_ref(iterator);
    return source;
}

static int add_writer(struct sink *sink, const bt_component_sink **writer)
{
    const bt_plugin *plugin = NULL;
    bt_plugin_find("ctf", BT_TRUE, BT_FALSE, BT_TRUE, BT_TRUE, BT_FALSE, &plugin);
    if (!plugin)
        return fail(ENOENT, "babeltrace's ctf plugin is not installed; install babeltrace2");
    bt_value *parameters = must(bt_value_map_create());
    must_set(bt_value_map_insert_string_entry(parameters, "path", sink->inner));
    must_set(bt_value_map_insert_bool_entry(parameters, "assume-single-trace", BT_TRUE));
    must_set(bt_value_map_insert_bool_entry(parameters, "quiet", BT_TRUE));
    /* From 2.1 on it would write CTF 2, and 2.0 refuses the parameter. */
    if (bt_version_get_minor() >= 1)
        must_set(bt_value_map_insert_string_entry(parameters, "ctf-version", "1"));
    bool failed = bt_graph_add_sink_component(
        sink->graph, bt_plugin_borrow_sink_component_class_by_name_const(plugin, "fs"), "writer",
        parameters, BT_LOGGING_LEVEL_NONE, writer);
    bt_value_put_ref(parameters);
    bt_plugin_put_ref(plugin);
    return failed ? writer_refused() : 0;
}

/* If the writer cannot store its metadata it aborts, or leaves it cut short. So we store it. */
static int divert_metadata(struct sink *sink)
{
    sink->metadata = memfd_create("metadata", MFD_CLOEXEC);
    AUTO_FREE char *memory = files_path_of(sink->metadata);
    if (sink->metadata < 0 || symlink(memory, sink->metadata_path) < 0)
        return fail(errno, "%m");
    return 0;
}

static bool metadata_is_whole(const struct sink *sink)
{
    char tail[8] = "";
    off_t size = sizeof tail - 1;
    struct stat status;
    return fstat(sink->metadata, &status) == 0 &&
           pread(sink->metadata, tail, (size_t)size, status.st_size - size) == size &&
           strstr(tail, "\n};");
}

static int store_metadata(struct sink *sink)
{
    if (!metadata_is_whole(sink))
        return writer_failed(sink);
    unlink(sink->metadata_path);
    int file = open(sink->metadata_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return fail(errno, "%m");
    ssize_t sent;
    while ((sent = sendfile(file, sink->metadata, NULL, 1 << 30)) > 0)
        continue;
    return close(file) < 0 || sent < 0 ? fail(errno, "%m") : 0;
}

static int move_files_up(const struct sink *sink)
{
    DIR *inner = opendir(sink->inner);
    if (!inner)
        return fail(errno, "%m");
    int error = 0;
    for (const struct dirent *entry; !error && (entry = readdir(inner));) {
        AUTO_FREE char *above = xasprintf("%s/%s", sink->folder, entry->d_name);
        if (entry->d_name[0] != '.' && renameat(dirfd(inner), entry->d_name, AT_FDCWD, above) < 0)
            error = fail(errno, "%m");
    }
    closedir(inner);
    return error || rmdir(sink->inner) == 0 ? error : fail(errno, "%m");
}

/* Babeltrace aborts if it cannot open a file, and GLib raises SIGTRAP without memory. */
static void give_up(int number)
{
    enum { EXIT_TROUBLE = 125 };
    static const char text[] = "metrihost: babeltrace gave up, and nothing was written; check free "
                               "disk space, memory and `ulimit -n`\n";
    (void)!write(STDERR_FILENO, text, sizeof text - 1);
    quick_exit(EXIT_TROUBLE); /* which removes the unfinished output */
}

int sink_open(struct sink *sink, const char *folder)
{
    signal(SIGABRT, give_up);
    signal(SIGTRAP, give_up);
    *sink = (struct sink){.folder = folder, .metadata = -1};
    sink->inner = xasprintf("%s/writing", folder);
    sink->metadata_path = xasprintf("%s/metadata", sink->inner);
    sink->graph = must(bt_graph_create(0));
    const bt_component_source *source = add_source(sink);
    const bt_component_sink *writer = NULL;
    int error = add_writer(sink, &writer);
    if (!error)
        error = divert_metadata(sink);
    if (error)
        return error;
    if (bt_graph_connect_ports(sink->graph,
                               bt_component_source_borrow_output_port_by_index_const(source, 0),
                               bt_component_sink_borrow_input_port_by_index_const(writer, 0), NULL))
        return writer_failed(sink);
    return run_once(sink); /* which creates the iterator */
}

int sink_drain(struct sink *sink)
{
    int error = 0;
    while (!error && sink->taken < sink->queued)
        error = run_once(sink);
    if (!error)
        sink->taken = sink->queued = 0;
    return error;
}

int sink_put(struct sink *sink, const bt_message *message)
{
    sink->queue[sink->queued++] = must((void *)message);
    return sink->queued == SINK_BATCH ? sink_drain(sink) : 0;
}

int sink_finish(struct sink *sink)
{
    BT_GRAPH_PUT_REF_AND_RESET(sink->graph);
    int error = store_metadata(sink);
    return error ? error : move_files_up(sink);
}

void sink_free(struct sink *sink)
{
    files_close(&sink->metadata);
    free(sink->metadata_path);
    free(sink->inner);
}
