/* GET under /v1/runs. A version is a revision plus one, since 0 means none. */
#include "base/text.h"
#include "internal.h"
#include "runs/lifecycle.h"
#include "runs/render.h"

enum { DEFAULT_PAGE = 100, LARGEST_PAGE = 10000 };

const struct store *whole_store(const struct http_request *request, struct error *err)
{
    const struct service *service = service_of(request);
    return state_dir_check_loaded(service->state_dir, err) ? &service->store : NULL;
}

struct run *requested_run(const struct http_request *request, struct error *err)
{
    const struct store *store = whole_store(request, err);
    return store ? store_get(store, request->target.segments[RUN_ID_SEGMENT], err) : NULL;
}

struct part *requested_attempt(const struct http_request *request, struct error *err)
{
    const char *const *segments = request->target.segments;
    /* A mirrored attempt can be read before its run has come. */
    const struct run *run = store_find(&service_of(request)->store, segments[RUN_ID_SEGMENT]);
    return run || requested_run(request, err) ? attempt_get(run, segments[ATTEMPT_ID_SEGMENT], err)
                                              : NULL;
}

bool requested_format(const struct http_request *request, enum format *format, struct error *err)
{
    static const char *const names[] = {"json", "proto", "export"};
    const char *name = http_query(request, "format");
    if (!name && http_accepts_protobuf(request))
        *format = FORMAT_PROTO;
    for (enum format i = 0; name && i < COUNT_OF(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            *format = i;
            return true;
        }
    }
    return !name ||
           fail(err, ERR_MALFORMED, "format: expected json, proto or export, got \"%.40s\"", name);
}

uint64_t store_version(struct http_request *request)
{
    return service_of(request)->store.revision + 1;
}

/* When any part of these kinds last changed. */
static uint64_t version_of_parts(const struct http_request *request, unsigned kinds)
{
    struct error ignored;
    const struct run *run = requested_run(request, &ignored);
    uint64_t version = 0;
    for (enum part_kind kind = 0; run && kind < PART_KINDS; kind++)
        if (kinds >> kind & 1 && run->parts[kind].changed >= version)
            version = run->parts[kind].changed + 1;
    return version;
}

uint64_t run_version(struct http_request *request)
{
    enum format format = FORMAT_JSON;
    struct error ignored;
    if (!requested_format(request, &format, &ignored))
        return 0;
    unsigned additions = format == FORMAT_JSON ? 1 << PART_ATTEMPT | 1 << PART_PROGRESS : 0;
    return version_of_parts(request, 1 << PART_RUN | additions);
}

uint64_t history_version(struct http_request *request)
{
    return version_of_parts(request, 1 << PART_HISTORY);
}

uint64_t progress_version(struct http_request *request)
{
    return version_of_parts(request, 1 << PART_PROGRESS | 1 << PART_SERIES);
}

uint64_t attempt_version(struct http_request *request)
{
    struct error ignored;
    const struct part *attempt = requested_attempt(request, &ignored);
    return attempt ? attempt->revision + 1 : 0;
}

static bool read_statuses(const struct target *target, unsigned *statuses, struct error *err)
{
    for (size_t i = 0; i < target->query_count; i++) {
        if (strcmp(target->query[i].name, "status") != 0)
            continue;
        AUTO_FREE char *list = xstrdup(target->query[i].value);
        for (char *rest = list, *name; (name = strsep(&rest, ", "));) {
            int status = enum_value(RUN_SUBTYPE(run_status), name);
            if (status > 0)
                *statuses |= 1U << status;
            else if (*name)
                return fail(err, ERR_MALFORMED,
                            "status: expected any of INITIALIZING, SCHEDULING, RUNNING, "
                            "RESTARTING, RESIZING, FINISHED, ERRORED, ABORTED, got \"%.40s\"",
                            name);
        }
    }
    return true;
}

bool get_runs(struct http_request *request, struct error *err)
{
    const char *limit_text = http_query(request, "limit"), *after = http_query(request, "after");
    uint64_t limit = DEFAULT_PAGE;
    if (limit_text && *limit_text && (!text_to_uint(limit_text, UINT64_MAX, &limit) || !limit))
        return fail(err, ERR_MALFORMED, "limit: expected a number above 0, got \"%.40s\"",
                    limit_text);
    struct page_request page = {.limit = limit < LARGEST_PAGE ? limit : LARGEST_PAGE,
                                .after = after && *after ? after : NULL,
                                .is_public = !request->is_trusted};
    AUTO_BUF struct buf out = {0};
    const struct store *store = whole_store(request, err);
    return store && read_statuses(&request->target, &page.statuses, err) &&
           render_run_list(&out, store, &page, err) && http_reply(request, 200, TYPE_JSON, &out);
}

/* `run` is given when the record is a run's, whose JSON has its attempts too. */
static bool reply_with_record(struct http_request *request, struct part *record,
                              const struct run *run, struct error *err)
{
    enum format format = FORMAT_JSON;
    if (!requested_format(request, &format, err))
        return false;
    AUTO_BUF struct buf out = {0};
    if (format == FORMAT_PROTO)
        buf_add(&out, record->bytes, record->size);
    else if (format == FORMAT_JSON && run)
        render_run(&out, run);
    else
        render_part(&out, record, format == FORMAT_EXPORT ? STYLE_EXPORT : STYLE_RECORD);
    http_reply(request, 200, format == FORMAT_PROTO ? TYPE_PROTOBUF : TYPE_JSON, &out);
    http_add_header(request, "Vary", "Accept");
    return true;
}

bool get_run(struct http_request *request, struct error *err)
{
    const struct run *run = requested_run(request, err);
    return run && reply_with_record(request, run_part(run, PART_RUN), run, err);
}

bool get_attempt(struct http_request *request, struct error *err)
{
    struct part *attempt = requested_attempt(request, err);
    return attempt && reply_with_record(request, attempt, NULL, err);
}

static bool reply_about_run(struct http_request *request,
                            void (*render)(struct buf *, const struct run *), struct error *err)
{
    const struct run *run = requested_run(request, err);
    if (!run)
        return false;
    struct buf out = {0};
    render(&out, run);
    return http_reply(request, 200, TYPE_JSON, &out);
}

bool get_history(struct http_request *request, struct error *err)
{
    return reply_about_run(request, render_history, err);
}

bool get_progress(struct http_request *request, struct error *err)
{
    return reply_about_run(request, render_progress, err);
}
