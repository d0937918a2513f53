#include "run_request.h"

#include "base/clock.h"
#include "base/encoding.h"
#include "base/limits.h"
#include "base/random.h"
#include "base/text.h"
#include "roster/membership/membership.h"
#include "runs/origin.h"
#include "runs/render.h"
#include "runs/storage/lease_timer.h"
#include "runs/storage/state_dir.h"

#define RECORD_PATIENCE (500 * MILLISECOND)
#define WINDOW_STEP (10 * SECOND)

enum { MADE_ID_DIGITS = 32, LARGEST_PAGE = 10000 };

const struct store *whole_store(struct http_request *request, struct error *err)
{
    const struct route_context *context = context_of(request);
    const struct store *replica = membership_replica_store(context->membership);
    if (!state_dir_check_loaded(context->state_dir, err))
        return NULL;
    return replica ? store_overlay(context->store, replica, &request->arena) : context->store;
}

static bool has_job_run(struct http_request *request)
{
    return membership_watch_run(context_of(request)->membership);
}

static bool is_loading(struct http_request *request)
{
    struct error ignored;
    return store_is_busy(request) &&
           !state_dir_check_loaded(context_of(request)->state_dir, &ignored);
}

static bool is_recorded(struct http_request *request)
{
    return !membership_is_recording(context_of(request)->membership);
}

/* Whoever has just seen the roster change expects the run to show it too. */
static bool should_await_record(struct http_request *request)
{
    return !request->was_held && !is_recorded(request);
}

bool runs_are_late(struct http_request *request)
{
    if (is_loading(request) || should_await_record(request))
        return true;
    const struct membership *membership = context_of(request)->membership;
    bool is_about_another =
        strstr(request->route->pattern, "{id}") &&
        strcmp(request->target.segments[RUN_ID_SEGMENT], membership_run_id(membership)) != 0;
    return !is_about_another && !has_job_run(request) && !request->hold_expired;
}

bool hold_for_runs(struct http_request *request, struct error *err)
{
    if (is_loading(request))
        return hold_for_store(request, err);
    if (should_await_record(request))
        return http_hold(request, context_of(request)->storage_holds, RECORD_PATIENCE, is_recorded,
                         err);
    return membership_hold_for_chief(context_of(request)->membership, request, has_job_run, err);
}

struct run *requested_run(const struct http_request *request, struct error *err)
{
    const struct route_context *context = context_of(request);
    const struct store *replica = membership_replica_store(context->membership);
    const char *id = request->target.segments[RUN_ID_SEGMENT];
    if (!state_dir_check_loaded(context->state_dir, err))
        return NULL;
    struct run *run = store_get(context->store, id, err);
    if (request->team && !(run && run_is_of_team(run, request->team))) {
        error_set(err, ERR_NOT_FOUND, "no run has the id \"%.*s\"", MAX_ID_BYTES, id);
        return NULL;
    }
    if (run || !replica || !store_find(replica, id))
        return run;
    if (strcmp(request->route->method, "GET") == 0)
        return store_get(replica, id, err);
    error_set(err, ERR_NOT_FOUND, "the run \"%s\" is the chief's, and can only be read here", id);
    return NULL;
}

static uint64_t replica_version(const struct http_request *request)
{
    const struct membership *membership = context_of(request)->membership;
    const struct store *replica = membership_replica_store(membership);
    return replica ? replica->revision : 0;
}

static bool is_unknown_yet(struct http_request *request)
{
    struct error ignored;
    return runs_are_late(request) ||
           !state_dir_check_loaded(context_of(request)->state_dir, &ignored);
}

uint64_t store_version(struct http_request *request)
{
    return is_unknown_yet(request)
               ? 0
               : context_of(request)->store->revision + 1 + replica_version(request);
}

uint64_t records_version(struct http_request *request)
{
    const uint64_t *changed = context_of(request)->store->changed;
    uint64_t latest =
        changed[PART_RUN] > changed[PART_ATTEMPT] ? changed[PART_RUN] : changed[PART_ATTEMPT];
    return is_unknown_yet(request) ? 0 : latest + 1 + replica_version(request);
}

uint64_t version_of_parts(struct http_request *request, unsigned kinds)
{
    struct error ignored;
    const struct run *run = runs_are_late(request) ? NULL : requested_run(request, &ignored);
    uint64_t version = 0;
    for (enum part_kind kind = 0; run && kind < PART_KINDS; kind++)
        if (kinds >> kind & 1 && run->parts[kind].changed >= version)
            version = run->parts[kind].changed + 1;
    return version;
}

bool requested_since(const struct http_request *request, uint64_t *since_ns, struct error *err)
{
    const char *text = http_query(request, "since");
    uint64_t window, now = clock_wall();
    *since_ns = 0;
    if (!text || !*text)
        return true;
    if (!duration_parse(text, &window, err))
        return fail_within(err, "since: ");
    *since_ns = window < now ? now - window : 0;
    return true;
}

uint64_t version_in_window(const struct http_request *request, uint64_t version)
{
    return version && http_query(request, "since") ? version + clock_wall() / WINDOW_STEP : version;
}

bool requested_limit(const struct http_request *request, size_t *limit, struct error *err)
{
    const char *text = http_query(request, "limit");
    uint64_t given;
    if (!text || !*text)
        return true;
    if (!text_to_uint(text, UINT64_MAX, &given) || !given)
        return fail(err, ERR_MALFORMED, "limit: expected a number above 0, got \"%.40s\"", text);
    *limit = given < LARGEST_PAGE ? given : LARGEST_PAGE;
    return true;
}

static bool read_format(const struct http_request *request, enum format *format, struct error *err)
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

static bool read_schema(const struct http_request *request, enum format *format, struct error *err)
{
    const char *schema = http_query(request, "schema");
    if (!schema)
        return true;
    if (*format != FORMAT_EXPORT)
        return fail(err, ERR_MALFORMED, "schema: expected format=export beside it");
    if (text_equal(schema, "2"))
        *format = FORMAT_EXPORT_2;
    else if (!text_equal(schema, "4"))
        return fail(err, ERR_MALFORMED,
                    "schema: expected 4, or 2 for a reader of schema 2 or 3, got \"%.40s\"",
                    schema);
    return true;
}

bool requested_format(const struct http_request *request, enum format *format, struct error *err)
{
    return read_format(request, format, err) && read_schema(request, format, err);
}

bool reply_with_record(struct http_request *request, struct part *record, const struct run *run,
                       struct error *err)
{
    static const enum json_style styles[] = {[FORMAT_JSON] = STYLE_RECORD,
                                             [FORMAT_EXPORT] = STYLE_EXPORT,
                                             [FORMAT_EXPORT_2] = STYLE_EXPORT_2};
    enum format format = FORMAT_JSON;
    if (!requested_format(request, &format, err))
        return false;
    AUTO_BUF struct buf out = {0};
    if (format == FORMAT_PROTO)
        buf_add(&out, record->bytes, record->size);
    else if (format == FORMAT_JSON && run)
        render_run(&out, run);
    else
        render_part(&out, record, styles[format]);
    http_reply(request, 200, format == FORMAT_PROTO ? TYPE_PROTOBUF : TYPE_JSON, &out);
    http_add_header(request, "Vary", "Accept");
    return true;
}

bool reply_about_run(struct http_request *request, void (*render)(struct buf *, const struct run *),
                     struct error *err)
{
    if (runs_are_late(request))
        return hold_for_runs(request, err);
    const struct run *run = requested_run(request, err);
    if (!run)
        return false;
    struct buf out = {0};
    render(&out, run);
    return http_reply(request, 200, TYPE_JSON, &out);
}

char *make_id(struct http_request *request)
{
    char *id = arena_alloc(&request->arena, MADE_ID_DIGITS + 1);
    random_hex(id, MADE_ID_DIGITS + 1);
    return id;
}

void *read_record(struct http_request *request, const MessageType *type, struct error *err)
{
    json_auto_t *body = http_json_body(request, err);
    struct decoder decoder = {.arena = &request->arena};
    return body ? codec_from_json(&decoder, type, STYLE_RECORD, body, err) : NULL;
}

bool agree_with_path(const struct http_request *request, size_t segment, const char *field,
                     char **id, struct error *err)
{
    const char *in_path = request->target.segments[segment];
    if (**id && strcmp(*id, in_path) != 0)
        return fail(err, ERR_MALFORMED, "%s: the body says \"%.100s\" and the path \"%.100s\"",
                    field, *id, in_path);
    *id = (char *)in_path;
    return true;
}

enum store_quota quota_for(enum part_kind kind, int status)
{
    return status_is_final(kind, status) ? QUOTA_RESERVE : QUOTA_ORDINARY;
}

bool finish_write(struct http_request *request, const char *run_id, bool succeeded,
                  enum store_quota quota, struct error *err)
{
    struct route_context *context = context_of(request);
    bool stands =
        succeeded ? store_commit(context->store, quota, err) : store_rollback(context->store);
    struct run *run = store_find(context->store, run_id);
    if (run && (stands || err->kind == ERR_NO_ROOM || err->kind == ERR_UNAVAILABLE))
        lease_timer_renew(context->leases, run);
    return stands;
}

static void add_location(struct http_request *request, const char *run_id, const char *attempt_id)
{
    AUTO_BUF struct buf path = {0};
    buf_puts(&path, "/v1/runs/");
    percent_encode(&path, run_id, "");
    if (attempt_id) {
        buf_puts(&path, "/attempts/");
        percent_encode(&path, attempt_id, "");
    }
    http_add_header(request, "Location", buf_text(&path));
}

bool acknowledge(struct http_request *request, unsigned status, const char *run_id,
                 const char *attempt_id)
{
    const struct run *run = store_find(context_of(request)->store, run_id);
    struct buf out = {0};
    if (attempt_id)
        render_part(&out, run_find_part(run, PART_ATTEMPT, attempt_id), STYLE_RECORD);
    else
        render_run(&out, run);
    http_reply(request, status, TYPE_JSON, &out);
    if (status == 201)
        add_location(request, run_id, attempt_id);
    return true;
}
