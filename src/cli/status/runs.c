/* The lists of a sidecar's runs and of a collector's, and one run in full. */
#include <inttypes.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "views.h"

enum { BAR_WIDTH = 10, GIST_BYTES = 100, DETAIL_LINES_IN_LIST = 5 };

static void add_time(struct table *table, uint64_t time_ns)
{
    char text[64] = "";
    time_t seconds = (time_t)(time_ns / SECOND);
    struct tm local;
    if (time_ns && localtime_r(&seconds, &local))
        strftime(text, sizeof text, "%F %T", &local);
    table_add(table, text);
}

static void add_duration(struct table *table, const json_t *record, uint64_t now)
{
    uint64_t end = uint_at(record, "end_time_ns");
    table_add_span(table, uint_at(record, "start_time_ns"), end ? end : now);
}

static void add_start_of_line(struct buf *out, const char *line)
{
    size_t length = strcspn(line, "\r\n");
    size_t kept = utf8_head_length(line, length < GIST_BYTES ? length : GIST_BYTES);
    buf_printf(out, "%.*s%s", (int)kept, line, kept < length ? "..." : "");
}

/* The first line says what happened, and a traceback or a log ends with why. */
static void add_gist(struct table *table, const json_t *record)
{
    AUTO_FREE char *copy = xstrdup(text_at(record, "status_detail"));
    char *first = text_trim(copy), *last = strrchr(first, '\n');
    AUTO_BUF struct buf gist = {0};
    if (last && !text_after(first, "Traceback")) {
        add_start_of_line(&gist, first);
        buf_puts(&gist, " ... ");
    }
    add_start_of_line(&gist, last ? text_trim(last) : first);
    table_add(table, buf_text(&gist));
}

static void add_progress(struct table *table, const json_t *run)
{
    const json_t *progress = json_in_get(run, "progress");
    double percent, rate, left;
    if (json_in_double(json_in_get(progress, "percent"), &percent) && percent >= 0 &&
        percent <= 100) {
        int filled = (int)percent * BAR_WIDTH / 100;
        table_addf(table, "[%-*.*s] %3d%%", BAR_WIDTH, filled, "##########", (int)percent);
    } else {
        table_add(table, NULL);
    }

    if (json_in_get(progress, "step") && uint_at(progress, "total_steps"))
        table_addf(table, "%" PRIu64 "/%" PRIu64, uint_at(progress, "step"),
                   uint_at(progress, "total_steps"));
    else
        table_add_member(table, progress, "step");

    bool has_stopped =
        uint_at(run, "end_time_ns") || text_equal(text_at(run, "status"), "RESTARTING");
    const json_t *outlook = has_stopped ? NULL : progress;
    if (json_in_double(json_in_get(outlook, "steps_per_second"), &rate))
        table_addf(table, "%.*f/s", rate < 10 ? 2 : 0, rate);
    else
        table_add(table, NULL);
    bool is_known = json_in_double(json_in_get(outlook, "seconds_left"), &left) && left >= 0 &&
                    left < UINT32_MAX;
    table_add_span(table, is_known, is_known ? 1 + (uint64_t)left * SECOND : 0);
}

#define RUN_HEADINGS "RUN NAME STATUS PROGRESS STEP RATE LEFT TIME"

static void add_run(struct table *table, const json_t *run, uint64_t now)
{
    const char *id = text_at(run, "id"), *name = text_at(run, "name");
    table_add(table, id);
    table_add(table, text_equal(id, name) ? NULL : name);
    table_add_member(table, run, "status");
    add_progress(table, run);
    add_duration(table, run, now);
}

static void write_metrics(struct buf *out, const json_t *run)
{
    AUTO_TABLE struct table table = table_with_headings("METRIC LATEST");
    json_t *metrics = json_in_get(json_in_get(run, "progress"), "metrics"), *value;
    const char *name;
    json_object_foreach (metrics, name, value) {
        table_add(&table, name);
        table_add_member(&table, metrics, name);
    }
    table_write_section(out, &table);
}

static void write_detail(struct buf *out, const json_t *record, const char *label,
                         const char *id_key, size_t most_lines)
{
    if (!*text_at(record, "status_detail"))
        return;
    AUTO_FREE char *heading =
        xasprintf("%s %s is %s:", label, text_at(record, id_key), text_at(record, "status"));
    buf_add_printable(out, heading);
    buf_putc(out, '\n');
    buf_add_quoted(out, text_at(record, "status_detail"), most_lines);
    buf_putc(out, '\n');
}

static void write_list(struct buf *out, const struct table *table, const json_t *list,
                       bool is_filtered)
{
    if (json_array_size(json_in_get(list, "runs")))
        table_write(out, table);
    else
        buf_puts(out, is_filtered ? "No run matches.\n" : "No runs yet.\n");
    buf_puts(out, json_in_get(list, "next") ? "Older runs are not shown.\n\n" : "\n");
}

void status_write_runs(struct buf *out, const json_t *list, bool is_filtered, uint64_t now)
{
    const json_t *runs = json_in_get(list, "runs");
    AUTO_TABLE struct table table = table_with_headings(RUN_HEADINGS " ATTEMPTS WORKERS");
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        add_run(&table, run, now);
        table_add_member(&table, run, "num_attempts");
        table_add_member(&table, run, "num_live_workers");
    }
    write_list(out, &table, list, is_filtered);
    write_detail(out, json_array_get(runs, 0), "Run", "id", DETAIL_LINES_IN_LIST);
    write_metrics(out, json_array_get(runs, 0));
}

/* A job that is well has no line, and one that fell silent has no diagnosis. */
static void add_trouble(struct table *table, const json_t *run)
{
    const json_t *diagnosis = json_in_get(run, "diagnosis");
    const char *state = text_at(diagnosis, "state"), *status = text_at(run, "status");
    AUTO_BUF struct buf line = {0};
    if (text_equal(status, "ERRORED") || text_equal(status, "ABORTED")) {
        add_gist(table, run);
        return;
    }
    if (text_equal(state, "failed") || text_equal(state, "stalled") || text_equal(state, "slow"))
        add_start_of_line(&line, text_at(diagnosis, "summary"));
    table_add(table, buf_text(&line));
}

void status_write_jobs(struct buf *out, const json_t *list, bool is_filtered, uint64_t now)
{
    const json_t *runs = json_in_get(list, "runs");
    AUTO_TABLE struct table table =
        table_with_headings("RUN NAMESPACE NAME STATUS STARTED TIME STEP DIAGNOSIS");
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        table_add_member(&table, run, "id");
        table_add_member(&table, run, "namespace");
        table_add_member(&table, run, "name");
        table_add_member(&table, run, "status");
        add_time(&table, uint_at(run, "start_time_ns"));
        add_duration(&table, run, now);
        table_add_member(&table, json_in_get(run, "progress"), "step");
        add_trouble(&table, run);
    }
    write_list(out, &table, list, is_filtered);
}

void status_write_nodes(struct buf *out, const json_t *list)
{
    const json_t *nodes = json_in_get(list, "nodes");
    AUTO_TABLE struct table table = table_with_headings("MACHINE JOBS_BLAMED JOBS_RUN KINDS LAST");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        table_add_member(&table, node, "node");
        table_add_member(&table, node, "jobs_blamed");
        table_add_member(&table, node, "jobs_run");
        table_add_member(&table, node, "kinds");
        add_time(&table, uint_at(node, "last_ns"));
    }
    table_write_section(out, &table);
}

static void write_history(struct buf *out, const json_t *entries)
{
    AUTO_TABLE struct table table = table_with_headings("WHEN ATTEMPT STATUS DETAIL");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        add_time(&table, uint_at(entry, "time_ns"));
        table_add_member(&table, entry, "attempt_id");
        table_add_member(&table, entry, "status");
        add_gist(&table, entry);
    }
    table_write_section(out, &table);
}

static void write_workers(struct buf *out, const json_t *workers)
{
    static const char *const keys[] = {"world_rank", "node_rank", "local_rank", "status",
                                       "node_ip",    "pid",       "gpu_ids",    "log_file_path"};
    AUTO_TABLE struct table table = table_with_headings("WORKER NODE LOCAL STATUS IP PID GPUS LOG");
    for (size_t i = 0; i < json_array_size(workers); i++)
        for (size_t k = 0; k < COUNT_OF(keys); k++)
            table_add_member(&table, json_array_get(workers, i), keys[k]);
    table_write_section(out, &table);
}

void status_write_run(struct buf *out, const json_t *run, const json_t *history, uint64_t now)
{
    AUTO_TABLE struct table table = table_with_headings(RUN_HEADINGS);
    add_run(&table, run, now);
    table_write_section(out, &table);
    write_detail(out, run, "Run", "id", SIZE_MAX);
    write_metrics(out, run);
    write_history(out, json_in_get(history, "history"));

    const json_t *attempts = json_in_get(run, "attempts"), *latest = NULL;
    for (size_t i = 0; i < json_array_size(attempts); i++) {
        latest = json_array_get(attempts, i);
        if (!text_equal(text_at(latest, "status_detail"), text_at(run, "status_detail")))
            write_detail(out, latest, "Attempt", "attempt_id", SIZE_MAX);
    }
    write_workers(out, json_in_get(latest, "workers"));
}

static void add_seconds(struct table *table, const json_t *object, const char *key)
{
    double seconds;
    bool is_known =
        json_in_double(json_in_get(object, key), &seconds) && seconds >= 0 && seconds < UINT32_MAX;
    table_add_span(table, is_known, is_known ? 1 + (uint64_t)seconds * SECOND : 0);
}

void status_write_goodput(struct buf *out, const json_t *goodput)
{
    static const char *const losses[] = {"start_up", "stalled", "restarting", "repeated_steps"};
    double share, gpu_hours;
    bool has_share = json_in_double(json_in_get(goodput, "goodput"), &share);
    if (!has_share && !uint_at(goodput, "restarts"))
        return;
    AUTO_TABLE struct table table = table_with_headings(
        "GOODPUT PRODUCTIVE START-UP STALLED RESTARTING REPEATED GPU-HOURS-LOST");
    if (has_share)
        table_addf(&table, "%.0f%%", 100 * share);
    else
        table_add(&table, NULL);
    add_seconds(&table, goodput, "productive_seconds");
    for (size_t i = 0; i < COUNT_OF(losses); i++)
        add_seconds(&table, json_in_get(goodput, "lost_seconds"), losses[i]);
    if (json_in_double(json_in_get(goodput, "gpu_hours_lost"), &gpu_hours))
        table_addf(&table, "%.1f", gpu_hours);
    else
        table_add(&table, NULL);
    table_write_section(out, &table);
}
