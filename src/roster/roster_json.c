/* The roster as GET /v1/roster shows it. */
#include "base/json_out.h"
#include "roster/roster.h"

static void put_exit_status(struct buf *out, struct exit_status status)
{
    json_put_int_if(out, "exit_code", status.exit_code != NO_CODE, status.exit_code);
    json_put_int_if(out, "signal", status.signal, status.signal);
}

static void member_to_json(struct buf *out, const struct roster *roster, size_t rank)
{
    const struct member_row *member = &roster->members[rank];
    bool has_ended = state_has_ended(member->state);
    json_out_open(out, '{');
    json_put_uint(out, "rank", rank);
    json_put_text(out, "host", member->host);
    json_put_text(out, "node", member->node);
    json_put_text(out, "ip", *member->ip ? member->ip : NULL);
    json_put_text(out, "state", member_state_names[member->state]);
    json_put_bool(out, "is_waiting", member->is_waiting);
    put_exit_status(out, has_ended ? member->exit_status : (struct exit_status){NO_CODE, 0});
    json_put_int_if(out, "step", member->progress_ns && member->step >= 0, member->step);
    json_put_int_if(out, "progress_ns", member->progress_ns, (int64_t)member->progress_ns);
    buf_putc(out, '}');
}

void failure_to_json(struct buf *out, const struct failure *failure, bool with_detail)
{
    if (failure->rank == NO_RANK) {
        json_out_null(out);
        return;
    }
    json_out_open(out, '{');
    json_put_int(out, "rank", failure->rank);
    json_put_text(out, "host", failure->host);
    put_exit_status(out, failure->exit_status);
    json_put_uint(out, "time_ns", failure->time_ns);
    json_put_text(out, "detail", with_detail ? failure->detail : NULL);
    buf_putc(out, '}');
}

static void counts_to_json(struct buf *out, const struct roster *roster)
{
    json_out_open(out, '{');
    for (enum member_state state = 0; state < MEMBER_STATES; state++)
        json_put_uint(out, member_state_names[state], roster->counts[state]);
    buf_putc(out, '}');
}

static void put_missing(struct buf *out, const struct roster *roster)
{
    json_put_open(out, "missing", '[');
    for (size_t rank = 0; rank < roster->expected; rank++) {
        enum member_state state = roster->members[rank].state;
        if (state != MEMBER_PRESENT && state != MEMBER_FINISHED)
            json_out_uint(out, rank);
    }
    buf_putc(out, ']');
}

void roster_to_json(struct buf *out, const struct roster *roster, const struct roster_view *view)
{
    json_out_open(out, '{');
    json_put_text(out, "job", roster->job);
    json_put_text(out, "job_uid", roster->job_uid);
    json_put_uint(out, "expected", roster->expected);
    json_put_bool(out, "complete", roster_is_complete(roster));
    json_put_uint(out, "attempt", roster->attempt);
    if (view->has_every_row)
        put_missing(out, roster);
    else
        json_put_text(out, "missing", NULL);
    json_out_key(out, "counts");
    counts_to_json(out, roster);
    json_put_bool(out, "chief_reachable", !view->chief_error);
    json_put_text(out, "chief_error", view->chief_error);
    json_put_int_if(out, "slowest_rank", roster->straggler != NO_RANK, roster->straggler);
    json_out_key(out, "first_failure");
    failure_to_json(out, &roster->first_failure, !view->is_public);
    json_put_open(out, "members", '[');
    for (size_t rank = 0; rank < (view->has_every_row ? roster->expected : 1); rank++)
        if (roster->members[rank].state != MEMBER_ABSENT)
            member_to_json(out, roster, rank);
    buf_puts(out, "]}");
}
