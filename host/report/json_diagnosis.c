/* The keys `findings`, `bound`, `time` and `ranks` of the JSON report. */
#include "report/report.h"

static void write_findings(struct json_writer *json, const struct diagnosis *diagnosis)
{
    json_begin_array(json, "findings");
    array_for_each (finding, &diagnosis->findings) {
        json_begin_object(json, NULL);
        json_write_text(json, "kind", finding_kind_name(finding->kind));
        json_write_text(json, "text", finding->text);
        json_write_double(json, "seconds", finding->seconds);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_bound(struct json_writer *json, const struct bound *bound)
{
    if (!json_begin_object_if(json, "bound", bound->kind != BOUND_UNKNOWN))
        return;
    json_write_text(json, "by", bound_kind_name(bound->kind));
    json_write_text(json, "text", bound->text);
    json_write_double(json, "least_share", bound->least_share);
    json_write_double(json, "most_share", bound->most_share);
    json_end_object(json);
}

static void write_time(struct json_writer *json, const struct diagnosis *diagnosis)
{
    if (!json_begin_object_if(json, "time", diagnosis->has_times))
        return;
    json_write_double(json, "computing_seconds", diagnosis->times.computing);
    json_write_double(json, "kernel_seconds", diagnosis->times.kernel);
    json_write_double(json, "queue_seconds", diagnosis->times.queued);
    json_write_double(json, "blocked_seconds", diagnosis->times.blocked);
    json_write_double(json, "asleep_seconds", diagnosis->times.asleep);
    json_end_object(json);
}

static void write_rank(struct json_writer *json, const struct rank_summary *rank)
{
    json_begin_object(json, NULL);
    json_write_integer(json, "rank", rank->rank);
    json_write_text(json, "host", rank->host);
    json_write_double(json, "seconds", rank->seconds);
    json_write_double(json, "cpu_seconds", rank->cpu_seconds);
    json_write_double(json, "queue_seconds", rank->queue_seconds);
    json_write_double(json, "mpi_seconds", rank->mpi_seconds);
    json_write_known(json, "peak_bytes", isnan(rank->peak_bytes) ? -1 : (int64_t)rank->peak_bytes);
    json_write_known(json, "exit_status", rank->exit_status);
    json_write_known(json, "signal", rank->signal > 0 ? rank->signal : -1);
    json_write_bool(json, "outlier", rank->is_outlier);
    json_end_object(json);
}

void json_diagnosis(struct json_writer *json, const struct diagnosis *diagnosis)
{
    write_findings(json, diagnosis);
    write_bound(json, &diagnosis->bound);
    write_time(json, diagnosis);
    json_begin_array(json, "ranks");
    array_for_each (rank, &diagnosis->ranks)
        write_rank(json, rank);
    json_end_array(json);
}
