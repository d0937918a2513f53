#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/log.h"
#include "cli.h"

enum { SECONDS_BETWEEN_STEPS = 2 };

/* The token is not sent, since whoever has the default port may be a stranger. */
static bool is_at_default_address(const char *run_id)
{
    AUTO_BUF struct buf path = {0};
    buf_puts(&path, run_id ? "/v1/runs/" : "/v1/runs?limit=1");
    percent_encode(&path, run_id ? run_id : "", "");
    struct remote remote;
    struct error ignored;
    bool is_there =
        remote_open(&remote, (struct remote_config){0}, &ignored) &&
        remote_call(&remote, (struct client_request){buf_text(&path), .timeout = 2 * SECOND});
    is_there |= remote.status == ERR_UNAUTHORIZED && !run_id;
    remote_close(&remote);
    return is_there;
}

static const JobRecord *newest_live(struct job_records records)
{
    while (records.count && !job_record_is_live(records.items[records.count - 1]))
        records.count--;
    return records.count ? records.items[records.count - 1] : NULL;
}

static int show_recorded(struct options *options, struct job_records records, struct arena *arena)
{
    const char *name = options->status.run_id;
    for (const JobRecord *live = name ? newest_live(records) : NULL; live;) {
        struct error err;
        if (status_show_job(live, remote_config_of(options), &options->status, &err))
            return EXIT_SUCCESS;
        /* The job has ended meanwhile, or its next step is about to start. */
        sleep(options->status.keeps_watching ? SECONDS_BETWEEN_STEPS : 0);
        const JobRecord *next = newest_live(records = job_records_find(name, arena));
        if (next && next->started_ns == live->started_ns)
            print_error("showing the job's record, since its chief gave no view: %s", err.detail);
        live = next && next->started_ns > live->started_ns ? next : NULL;
    }
    AUTO_BUF struct buf out = {0};
    status_write_records(&out, records, options->status.filters.limit);
    if (name)
        status_write_attempts(&out, records);
    return print_and_exit(&out);
}

/* A job may still be in the queue, and a sidecar may yet come. */
static void await_job(const char *name)
{
    for (int seconds = 0;; seconds += SECONDS_BETWEEN_STEPS) {
        AUTO_ARENA struct arena arena = {0};
        if (job_records_find(name, &arena).count || is_at_default_address(NULL))
            return;
        if (!seconds)
            print_error("waiting for that job to start under `rollcall run`, or for a sidecar");
        sleep(SECONDS_BETWEEN_STEPS);
    }
}

static int show_sidecar(struct options *options)
{
    struct remote remote;
    struct error err;
    bool succeeded = remote_open(&remote, remote_config_of(options), &err) &&
                     status_show(&remote, &options->status, &err);
    remote_close(&remote);
    return succeeded ? EXIT_SUCCESS : exit_with(&err);
}

int status_main(struct options *options)
{
    const char *run_id = options->operands.count ? options->operands.items[0] : NULL;
    if (run_id && !*run_id) {
        print_error("status: expected a run's id, got an empty one");
        return EXIT_USAGE;
    }
    bool is_filtered = run_filters_are_set(&options->status.filters);
    if (run_id && is_filtered) {
        print_error("status: give either a run's id or filters, not both");
        return EXIT_USAGE;
    }
    options->status.run_id = run_id;
    AUTO_ARENA struct arena arena = {0};
    if (options->url || is_filtered || (!run_id && options->status.keeps_watching))
        return show_sidecar(options);
    if (options->status.keeps_watching)
        await_job(run_id);
    struct job_records records = job_records_find(run_id, &arena);
    if (records.count && !is_at_default_address(run_id))
        return show_recorded(options, records, &arena);
    int status = show_sidecar(options);
    if (status && !records.count)
        print_error("there is no record of %s of yours under `rollcall run` either",
                    run_id ? "such a job" : "any job");
    return status;
}
