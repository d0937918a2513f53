#include "runs/lifecycle_body.h"

#include <inttypes.h>
#include <strings.h>

#include "base/json_in.h"
#include "base/limits.h"

/* Reads `value` as the field `key` of an otherwise empty message. */
static void *read_as_field(const MessageType *type, const char *key, json_t *value,
                           struct arena *arena, struct error *err)
{
    json_auto_t *object = must(json_pack("{s:O?}", key, value));
    return codec_from_json(&(struct decoder){.arena = arena}, type, STYLE_RECORD, object, err);
}

static void add_python_string(struct buf *out, const char *text)
{
    char quote = strchr(text, '\'') && !strchr(text, '"') ? '"' : '\'';
    buf_putc(out, quote);
    for (; *text; text++) {
        if (*text == quote || *text == '\\')
            buf_putc(out, '\\');
        buf_putc(out, *text);
    }
    buf_putc(out, quote);
}

/* Ray's wording, with the resources as Python prints a dict: in order, and 1 apart from 1.0. */
static const char *scheduling_detail(size_t worker_count, json_t *resources, struct arena *arena)
{
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "Scheduling %zu workers, each requiring: {", worker_count);
    const char *name, *separator = "";
    json_t *amount;
    json_object_foreach (resources, name, amount) {
        buf_puts(&text, separator);
        separator = ", ";
        add_python_string(&text, name);
        buf_puts(&text, ": ");
        double number;
        if (json_is_integer(amount))
            buf_printf(&text, "%" JSON_INTEGER_FORMAT, json_integer_value(amount));
        else if (json_in_double(amount, &number))
            buf_add_double(&text, number);
    }
    buf_puts(&text, "}.");
    return arena_strdup(arena, buf_text(&text));
}

static bool read_plan(json_t *body, struct arena *arena, struct attempt_plan *plan,
                      struct error *err)
{
    json_t *resources = json_in_get(body, "resources_per_worker");
    if (!read_as_field(RUN_SUBTYPE(scaling_config), "resources_per_worker", resources, arena, err))
        return false;
    plan->resources_per_worker =
        read_as_field(ATTEMPT_SUBTYPE(train_resources), "resources", resources, arena, err);

    const json_t *given = json_in_get(body, "num_workers");
    uint64_t count;
    if (!json_in_uint(given, UINT64_MAX, &count))
        return json_in_mismatch("num_workers", "a whole number", given, err);
    if (count > MAX_WORKERS)
        return fail(err, ERR_TOO_LARGE,
                    "num_workers: an attempt may have %d workers at most, not %" PRIu64,
                    MAX_WORKERS, count);
    plan->worker_count = (size_t)count;
    plan->detail = scheduling_detail(plan->worker_count, resources, arena);
    return true;
}

static bool read_status(json_t *body, enum part_kind kind, struct status_change *change,
                        struct error *err)
{
    const json_t *status = json_in_get(body, "status"),
                 *detail = json_in_get(body, "status_detail");
    *change = (struct status_change){.gives_detail = json_object_get(body, "status_detail"),
                                     .detail = json_in_text(detail)};
    if (detail && !change->detail)
        return json_in_mismatch("status_detail", "a string", detail, err);

    const char *name = json_in_text(status) ? json_in_text(status) : "";
    if (kind == PART_ATTEMPT) {
        change->status = enum_value(ATTEMPT_SUBTYPE(run_attempt_status), name);
        return change->status > 0 ||
               json_in_mismatch("status", "one of PENDING, RUNNING, FINISHED, ERRORED, ABORTED",
                                status, err);
    }
    if (strcasecmp(name, "RESCHEDULING") == 0 || strcasecmp(name, "PREEMPTING") == 0 ||
        strcasecmp(name, "SHUTTING_DOWN") == 0) {
        change->status = STATUS_PASSING;
        return true;
    }
    change->status = enum_value(RUN_SUBTYPE(run_status), name);
    return change->status > 0 ||
           json_in_mismatch("status",
                            "one of INITIALIZING, SCHEDULING, RESCHEDULING, RUNNING, RESTARTING, "
                            "RESIZING, PREEMPTING, SHUTTING_DOWN, FINISHED, ERRORED, ABORTED",
                            status, err);
}

bool read_run_status_body(json_t *body, struct arena *arena, struct status_change *change,
                          struct error *err)
{
    static const char *const keys[] = {"status", "status_detail", "num_workers",
                                       "resources_per_worker", NULL};
    if (!json_in_known_keys(body, keys, err) || !read_status(body, PART_RUN, change, err))
        return false;
    if (!json_in_get(body, "num_workers"))
        return read_as_field(RUN_SUBTYPE(scaling_config), "resources_per_worker",
                             json_in_get(body, "resources_per_worker"), arena, err);

    struct attempt_plan plan = {0};
    if (!read_plan(body, arena, &plan, err))
        return false;
    if (change->status == RUN_STATUS(SCHEDULING) && !change->detail) {
        change->gives_detail = true;
        change->detail = plan.detail;
    }
    return true;
}

bool read_attempt_status_body(json_t *body, struct arena *arena, struct status_change *change,
                              struct error *err)
{
    static const char *const keys[] = {"status", "status_detail", "workers", "framework_versions",
                                       NULL};
    if (!json_in_known_keys(body, keys, err) || !read_status(body, PART_ATTEMPT, change, err))
        return false;

    json_t *workers = json_in_get(body, "workers");
    if (workers) {
        const AttemptRecord *holder = read_as_field(ATTEMPT_TYPE, "workers", workers, arena, err);
        if (!holder)
            return false;
        change->workers = holder->workers;
        change->worker_count = holder->n_workers;
    }
    json_t *versions = json_in_get(body, "framework_versions");
    if (!versions)
        return true;
    change->framework_versions =
        read_as_field(RUN_TYPE, "framework_versions", versions, arena, err);
    return change->framework_versions;
}

bool read_attempt_body(json_t *body, struct arena *arena, struct attempt_plan *plan,
                       struct error *err)
{
    static const char *const keys[] = {"attempt_id", "num_workers", "resources_per_worker", NULL};
    const json_t *id = json_in_get(body, "attempt_id");
    *plan = (struct attempt_plan){.id = json_in_text(id)};
    if (id && !plan->id)
        return json_in_mismatch("attempt_id", "a string", id, err);
    return json_in_known_keys(body, keys, err) && read_plan(body, arena, plan, err);
}
