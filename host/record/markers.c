#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/files.h"
#include "common/fail.h"
#include "common/marker_variables.h"
#include "common/program.h"
#include "record/preload.h"
#include "record/session.h"

#define SOURCE "markers"

static void suggest(const struct record_options *options, const char *program)
{
    if (!options->tell || (options->job_hooks && !options->job_hooks->is_first_rank))
        return;
    int fd = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const char *tool = markers_imported_by(fd);
    files_close(&fd);
    if (!tool)
        return;
    AUTO_FREE char *text =
        xasprintf("%s uses %s; add --markers to measure its regions", basename(program), tool);
    options->tell(text);
}

/* The region library comes first, so that no older one that the program has takes its place. */
static int preload(struct session *session, const char *program)
{
    const char *obstacle = program ? program_obstacle(program_inspect(program)) : NULL;
    if (obstacle)
        return fail(ENOTSUP,
                    "nothing can be loaded into %s, which is %s; measure an ordinary, dynamically "
                    "linked build, or see metrihost-markers(7) for what can be linked in",
                    program, obstacle);
    AUTO_FREE char *regions = NULL;
    AUTO_FREE char *adapters = NULL;
    int error = preload_locate("../libmetrihost.so.1", &regions);
    if (!error)
        error = preload_locate("libmetrihost-markers.so", &adapters);
    if (error)
        return error;
    preload_prepend(session, "LD_PRELOAD", adapters);
    preload_prepend(session, "LD_PRELOAD", regions);
    /* AddressSanitizer refuses to start unless it is loaded first, but we replace no call of its.
     */
    preload_prepend(session, "ASAN_OPTIONS", "verify_asan_link_order=0");
    return 0;
}

static void note_their_tool(struct session *session, const char *where, const char *markers)
{
    channel_problem(&session->channel, METRIHOST_NOTE, SOURCE,
                    "%s names another tool, which gets %s in metrihost's place", where, markers);
}

static int hook_nvtx(struct session *session)
{
    if (preload_getenv(session, NVTX_VARIABLE)) {
        note_their_tool(session, NVTX_VARIABLE, "NVTX's ranges");
        return 0;
    }
    AUTO_FREE char *adapter = NULL;
    int error = preload_locate("libmetrihost-nvtx.so", &adapter);
    if (!error)
        session_setenv(session, NVTX_VARIABLE "=%s", adapter);
    return error;
}

/* The runtime starts the first tool of the list that accepts. */
static int hook_ompt(struct session *session)
{
    AUTO_FREE char *adapter = NULL;
    int error = preload_locate("libmetrihost-ompt.so", &adapter);
    if (error)
        return error;
    const char *theirs = preload_getenv(session, OMPT_VARIABLE);
    if (theirs) {
        note_their_tool(session, OMPT_VARIABLE, "OpenMP's regions, unless it declines,");
        session_setenv(session, OMPT_VARIABLE "=%s:%s", theirs, adapter);
    } else {
        session_setenv(session, OMPT_VARIABLE "=%s", adapter);
    }
    return 0;
}

/* Where the user has named a tool for Kokkos, or NULL. The option ends in "libs" or "library". */
static const char *their_kokkos_tool(const struct session *session)
{
    if (preload_getenv(session, KOKKOS_VARIABLE))
        return KOKKOS_VARIABLE;
    if (preload_getenv(session, KOKKOS_OLD_VARIABLE))
        return KOKKOS_OLD_VARIABLE;
    for (char **word = session->options->command; *word; word++)
        if (strstr(*word, "--kokkos-tools-lib"))
            return "the command line";
    return NULL;
}

static int hook_kokkos(struct session *session)
{
    const char *where = their_kokkos_tool(session);
    if (where) {
        note_their_tool(session, where, "Kokkos's regions and kernels");
        return 0;
    }
    AUTO_FREE char *adapter = NULL;
    int error = preload_locate("libmetrihost-kokkos.so", &adapter);
    if (error)
        return error;
    session_setenv(session, KOKKOS_VARIABLE "=%s", adapter);
    session_setenv(session, KOKKOS_OLD_VARIABLE "=%s", adapter);
    session_setenv(session, MARKERS_KOKKOS_VARIABLE "=%s", adapter);
    return 0;
}

int markers_prepare(struct session *session)
{
    const struct record_options *options = session->options;
    if (!options->command)
        return options->regions.takes_markers
                   ? fail(EINVAL, "--markers needs a command: it cannot get into a running process")
                   : 0;
    char found[PATH_MAX];
    const char *program = program_find(options->command[0], found);
    if (!options->regions.takes_markers) {
        if (program)
            suggest(options, program);
        return 0;
    }
    int error = preload(session, program);
    if (!error)
        error = hook_nvtx(session);
    if (!error)
        error = hook_ompt(session);
    if (!error)
        error = hook_kokkos(session);
    return error ? fail_context(error, "--markers") : 0;
}
