#include "runs/storage/report.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/destination.h"
#include "base/log.h"
#include "codec/codec.h"
#include "diagnosis/evidence.h"
#include "io/loop/worker.h"

#define LAST_WRITE_TIME (2 * SECOND)

struct report {
    const char *path;
    struct worker *worker;
    struct kept latest;
    bool is_stream, is_behind, has_warned;
    bool is_held_back; /* the latest is not for a stream, unless no other comes */

    /* The worker's, while it is busy. */
    struct buf text;
    bool was_written;
    struct error problem;
};

struct report *report_new(struct event_base *loop, const char *path)
{
    if (!path)
        return NULL;
    struct report *report = xcalloc(1, sizeof *report);
    report->path = path;
    report->is_stream = destination_is_stream(path);
    report->worker = worker_new(loop);
    return report;
}

static void write_text(void *context)
{
    struct report *report = context;
    report->was_written = destination_replace(report->path, report->text.data, report->text.size,
                                              0600, &report->problem);
}

static void on_written(void *context);

static void catch_up(struct report *report)
{
    if (!report->is_behind || worker_is_busy(report->worker))
        return;
    report->is_behind = false;
    report->text.size = 0;
    codec_to_json(&report->text, report->latest.message, STYLE_RECORD);
    buf_putc(&report->text, '\n');
    worker_start(report->worker, write_text, on_written, report);
}

static void on_written(void *context)
{
    struct report *report = context;
    if (!report->was_written && !report->has_warned)
        log_warn("--report: %s", report->problem.detail);
    report->has_warned = !report->was_written;
    catch_up(report);
}

void report_offer(struct report *report, const Diagnosis *diagnosis, size_t member)
{
    if (!report || !diagnosis || diagnosis->reporter != member || (member && !diagnosis->cause) ||
        messages_equal(diagnosis, report->latest.message))
        return;
    const Diagnosis *previous = report->latest.message;
    bool was_final = previous && previous->is_final;
    /* A stream cannot take a document back, so it gets one for each attempt that ends. */
    report->is_behind =
        !report->is_stream || (diagnosis->is_final && (!was_final || report->is_behind));
    report->is_held_back = report->is_stream && !diagnosis->is_final;
    kept_set(&report->latest, diagnosis);
    catch_up(report);
}

void report_free(struct report *report)
{
    if (!report)
        return;
    report->is_behind |= report->is_held_back;
    catch_up(report);
    worker_finish(report->worker, LAST_WRITE_TIME);
    if (!worker_free(report->worker))
        return;
    kept_set(&report->latest, NULL);
    buf_free(&report->text);
    free(report);
}
