#include "roster/check_in.h"

#include "base/limits.h"
#include "fields.h"

void check_in_to_json(struct buf *out, const struct check_in *check_in)
{
    json_out_open(out, '{');
    json_put_text(out, "job", check_in->job);
    json_put_text(out, "host", check_in->host);
    json_put_uint(out, "expected", check_in->expected);
    json_put_uint(out, "rank", check_in->rank);
    json_put_int(out, "node_rank", check_in->node_rank);
    json_put_int(out, "local_rank", check_in->local_rank);
    json_put_int(out, "pid", check_in->pid);
    json_put_uint(out, "instance", check_in->instance);
    json_put_uint(out, "place", check_in->pod_fingerprint);
    json_put_uint(out, "sequence", check_in->sequence);
    json_put_uint(out, "life", check_in->work_generation);
    json_put_bool(out, "transient", check_in->is_embedded);
    json_put_text(out, "state", member_state_names[check_in->state]);
    if (check_in->state == MEMBER_FINISHED || check_in->state == MEMBER_FAILED) {
        put_exit_status(out, check_in->exit_status);
        json_put_text(out, "detail", check_in->detail);
        json_put_uint(out, "ended_ago_ns", check_in->ended_ago);
    }
    if (check_in->has_progress) {
        json_put_int(out, "step", check_in->step);
        json_put_uint(out, "progress_ago_ns", check_in->progress_ago);
    }
    if (check_in->progress) {
        json_out_key(out, "progress");
        json_out_value(out, check_in->progress);
    }
    json_put_uint(out, "chief", check_in->chief_instance);
    json_put_uint(out, "headline", check_in->broadcast_revision);
    if (check_in->first_failure.rank != NO_RANK) {
        json_out_key(out, "first_failure");
        failure_to_json(out, &check_in->first_failure, true);
    }
    if (check_in->is_watching)
        json_put_uint(out, "rows_revision", check_in->rows_revision);
    json_put_uint(out, "hold_ns", check_in->hold);
    buf_putc(out, '}');
}

bool check_in_from_json(json_t *json, struct check_in *check_in, struct error *err)
{
    size_t expected = (size_t)int_field(json, "expected", INT32_MAX, 0);
    int64_t rank = int_field(json, "rank", (int64_t)expected - 1, NO_RANK);
    *check_in = (struct check_in){
        .job = json_in_text(json_object_get(json, "job")),
        .host = text_field(json, "host", MAX_ID_BYTES),
        .expected = expected,
        .rank = (size_t)rank,
        .node_rank = (int)int_field(json, "node_rank", INT32_MAX, -1),
        .local_rank = (int)int_field(json, "local_rank", INT32_MAX, 0),
        .pid = (int)int_field(json, "pid", INT32_MAX, 0),
        .instance = count_field(json, "instance"),
        .pod_fingerprint = count_field(json, "place"),
        .sequence = count_field(json, "sequence"),
        .work_generation = count_field(json, "life"),
        .is_embedded = json_is_true(json_object_get(json, "transient")),
        .state = state_field(json),
        .exit_status = exit_status_fields(json),
        .detail = text_field(json, "detail", MAX_DETAIL_BYTES),
        .ended_ago = count_field(json, "ended_ago_ns"),
        .step = int_field(json, "step", INT64_MAX, -1),
        .has_progress = json_in_get(json, "progress_ago_ns"),
        .progress_ago = count_field(json, "progress_ago_ns"),
        .progress = json_in_get(json, "progress"),
        .chief_instance = count_field(json, "chief"),
        .broadcast_revision = count_field(json, "headline"),
        .first_failure = failure_from_json(json_object_get(json, "first_failure"), expected),
        .is_watching = json_in_get(json, "rows_revision"),
        .rows_revision = count_field(json, "rows_revision"),
        .hold = count_field(json, "hold_ns"),
    };
    if (rank == NO_RANK)
        return json_in_mismatch("rank", "a number below `expected`", json_in_get(json, "rank"),
                                err);
    if (!check_in->instance)
        return json_in_mismatch("instance", "a number above 0", json_in_get(json, "instance"), err);
    if (check_in->state == MEMBER_ABSENT || check_in->state == MEMBER_LOST)
        return json_in_mismatch("state", "present, finished, failed or left",
                                json_in_get(json, "state"), err);
    return true;
}
