#include "export/export_internal.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/outfile.h"
#include "common/fail.h"

static void warn(const struct summary *summary, struct strings *warnings)
{
    const struct profile *profile = &summary->profile;
    if (!summary->complete)
        strings_add(warnings, "the run is not complete; `metrihost report` says what was lost");
    if (profile->lost)
        strings_format(warnings, "%" PRIu64 " stack samples were lost", profile->lost);
    if (profile->region_is_partial)
        strings_add(warnings, "the region's calls that are not in the timeline are left out");
    if (profile->all.samples == 0)
        strings_add(warnings, "there was no stack sample to export");
}

int export_profile(const struct export_request *request, const struct profile_format *format,
                   struct strings *warnings)
{
    if (request->metrics.count || request->regions || request->options.derive.count)
        return fail(
            EINVAL,
            "this format holds call stacks alone; leave out --metric, --regions and --derive");
    struct summary_options options = request->options;
    options.profile.by_line = options.profile.counters = format->has_detail;
    CLEANUP(summary_free) struct summary *summary = NULL;
    CLEANUP(outfile_discard) struct outfile out = {0};
    int error = summary_read(request->input, &options, &summary);
    if (error)
        return error;
    if (!summary->profile.sampled)
        return fail(ENOENT, "%s has no call stacks; record with --stacks", request->input);
    error = outfile_spare_input(request->output, request->input);
    if (!error)
        error = outfile_open(&out, request->output);
    if (error)
        return error;
    if (format->is_binary && isatty(fileno(out.stream)))
        return fail(EINVAL, "this format is binary, and not for a terminal; name a file with -o");
    format->write(out.stream, summary);
    warn(summary, warnings);
    return outfile_commit(&out);
}
