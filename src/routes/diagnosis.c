/* /v1/diagnosis, the one that each attempt of a run has kept, and the goodput that follows. */
#include "base/clock.h"
#include "base/json_in.h"
#include "base/text.h"
#include "roster/membership/membership.h"
#include "run_request.h"
#include "runs/render.h"
#include "runs/timings.h"
#include "task/identity/answers.h"

static bool add_document(struct http_request *request, struct buf *out, struct error *err)
{
    const Diagnosis *diagnosis = membership_diagnosis(context_of(request)->membership, err);
    if (diagnosis)
        codec_to_json(out, &diagnosis->base, request->is_trusted ? STYLE_RECORD : STYLE_PUBLIC);
    return diagnosis;
}

/* A member's own verdict has no revision, so the document itself stands for one. */
static uint64_t diagnosis_version(struct http_request *request)
{
    if (http_header(request, "X-Rollcall-Page") && request->is_trusted)
        context_of(request)->page_seen_at = clock_steady();
    AUTO_BUF struct buf document = {0};
    struct error ignored;
    return add_document(request, &document, &ignored) ? text_hash(document.data, document.size) | 1
                                                      : 0;
}

static bool get_diagnosis(struct http_request *request, struct error *err)
{
    AUTO_BUF struct buf document = {0}, path = {0}, out = {0};
    if (!add_document(request, &document, err))
        return false;
    if (request->target.segment_count == FIRST_FIELD_SEGMENT)
        return http_reply(request, 200, TYPE_JSON, &document);

    json_auto_t *json = json_in_parse_own(document.data, document.size, err);
    const json_t *value = json ? answer_select_field(json, &request->target, &path, err) : NULL;
    if (json_is_null(value))
        return fail(err, ERR_NOT_FOUND, "%s is null, in the state \"%s\"", buf_text(&path),
                    json_string_value(json_object_get(json, "state")));
    return value && http_reply(request, 200, answer_write_value(&out, value), &out);
}

static struct part *requested_diagnosis(struct http_request *request, struct error *err)
{
    const struct run *run = requested_run(request, err);
    const char *attempt = http_query(request, "attempt");
    if (!run)
        return NULL;
    AUTO_FREE char *numbered = xasprintf("attempt-%s", attempt ? attempt : "");
    struct part *found =
        attempt ? run_find_part(run, PART_DIAGNOSIS, attempt) : run_latest_diagnosis(run);
    if (attempt && !found)
        found = run_find_part(run, PART_DIAGNOSIS, numbered);
    if (!found && attempt)
        error_set(err, ERR_NOT_FOUND, "run \"%s\" has no diagnosis of an attempt \"%.100s\"",
                  run->id, attempt);
    else if (!found)
        error_set(err, ERR_NOT_FOUND,
                  "run \"%s\" has no diagnosis: only a job's own run gets one, once it has started",
                  run->id);
    return found;
}

static uint64_t stored_version(struct http_request *request)
{
    return version_of_parts(request, 1 << PART_DIAGNOSIS);
}

static bool get_stored_diagnosis(struct http_request *request, struct error *err)
{
    if (runs_are_late(request))
        return hold_for_runs(request, err);
    struct part *diagnosis = requested_diagnosis(request, err);
    if (!diagnosis)
        return false;
    struct buf out = {0};
    render_part(&out, diagnosis, STYLE_RECORD);
    return http_reply(request, 200, TYPE_JSON, &out);
}

static void render_goodput(struct buf *out, const struct run *run)
{
    struct goodput goodput = run_goodput(run, clock_wall(), NULL);
    goodput_to_json(out, &goodput);
}

/* That of a live run moves with the clock. */
static uint64_t goodput_version(struct http_request *request)
{
    struct error ignored;
    uint64_t version = version_of_parts(request, 1 << PART_RUN | 1 << PART_DIAGNOSIS);
    const struct run *run = version ? requested_run(request, &ignored) : NULL;
    return run && run_is_live(run) ? version << 32 ^ clock_wall() / SECOND : version;
}

static bool get_goodput(struct http_request *request, struct error *err)
{
    return reply_about_run(request, render_goodput, err);
}

static const struct route routes[] = {
    READ("/v1/diagnosis", PUBLIC, "wait", get_diagnosis, diagnosis_version),
    READ("/v1/diagnosis/{field...}", PUBLIC, "wait", get_diagnosis, diagnosis_version),
    READ(RUN "/diagnosis", PRIVATE, "attempt wait", get_stored_diagnosis, stored_version),
    READ(RUN "/goodput", PRIVATE, "wait", get_goodput, goodput_version),
};

const struct route_table diagnosis_routes = {routes, COUNT_OF(routes)};
