/* Each line is a request body, and is offered to every route that writes. */
#include "base/clock.h"
#include "base/json_in.h"
#include "fuzz.h"
#include "runs/history.h"
#include "runs/lifecycle_body.h"
#include "runs/progress.h"

enum { MAX_BODIES = 8 };

struct request {
    json_t *body;
    struct arena arena;
    uint64_t now;
};

static void *read_record(struct request *request, const MessageType *type, struct error *err)
{
    struct decoder decoder = {.arena = &request->arena};
    return codec_from_json(&decoder, type, STYLE_RECORD, request->body, err);
}

static bool post_run(struct store *store, void *context, struct error *err)
{
    struct request *request = context;
    RunRecord *record = read_record(request, RUN_TYPE, err);
    bool created;
    return record && run_create(store, record, request->now, &created, err);
}

static bool put_record(struct store *store, void *context, struct error *err)
{
    struct request *request = context;
    bool is_attempt = json_object_get(request->body, "run_id");
    void *record = read_record(request, is_attempt ? ATTEMPT_TYPE : RUN_TYPE, err);
    return record && history_put_record(store, record, request->now, NULL, err);
}

static bool post_run_status(struct store *store, void *context, struct error *err)
{
    struct request *request = context;
    struct run *run = store_get(store, "r", err);
    struct status_change change;
    return run && read_run_status_body(request->body, &request->arena, &change, err) &&
           run_change_status(store, run, &change, request->now, err);
}

static bool post_attempt(struct store *store, void *context, struct error *err)
{
    struct request *request = context;
    struct run *run = store_get(store, "r", err);
    struct attempt_plan plan;
    if (!run || !read_attempt_body(request->body, &request->arena, &plan, err))
        return false;
    plan.id = plan.id ? plan.id : "a";
    return attempt_create(store, run, &plan, request->now, err);
}

static bool post_attempt_status(struct store *store, void *context, struct error *err)
{
    struct request *request = context;
    struct run *run = store_get(store, "r", err);
    const struct part *attempt = run ? attempt_get(run, "a", err) : NULL;
    struct status_change change;
    return attempt && read_attempt_status_body(request->body, &request->arena, &change, err) &&
           attempt_change_status(store, run, attempt, &change, request->now, err);
}

static bool post_progress(struct store *store, void *context, struct error *err)
{
    struct request *request = context;
    struct run *run = store_get(store, "r", err);
    const ProgressReport *report = run ? progress_read(request->body, &request->arena, err) : NULL;
    return report && progress_apply(store, run, report, NO_PACE, request->now, err);
}

/* We take more than jansson does, and read what it takes as it would. */
static json_t *parse(const char *text, size_t size)
{
    static const char held_as_digits[] = "-9223372036854775808";
    struct error err = {0};
    json_t *ours = json_in_parse(text, size, &err);
    if (!ours)
        require_reason(&err);
    json_auto_t *plain = json_loadb(text, size, JSON_DECODE_ANY, NULL);
    if (plain && !memmem(text, size, held_as_digits, strlen(held_as_digits)) &&
        !memchr(text, '\0', size))
        REQUIRE(ours ? json_equal(ours, plain) : !!strstr(err.detail, "levels deep"));
    return ours;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool (*const routes[])(struct store *, void *, struct error *) = {
        post_run, put_record, post_attempt, post_attempt_status, post_run_status, post_progress};
    AUTO_STORE struct store store;
    open_sample_store(&store);
    uint64_t revision = store.revision;

    const char *at = (const char *)data, *end = at + size;
    for (uint64_t i = 0; i < MAX_BODIES && at < end; i++) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        json_auto_t *body = parse(at, (size_t)((newline ? newline : end) - at));
        at = newline ? newline + 1 : end;
        struct request request = {.body = body, .now = NOW + i * MINUTE};
        for (size_t route = 0; json_is_object(body) && route < COUNT_OF(routes); route++)
            try_write(&store, routes[route], &request);
        arena_free(&request.arena);
    }
    if (store.revision != revision)
        require_faithful_exports(&store);
    return 0;
}
