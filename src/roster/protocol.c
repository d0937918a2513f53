#include "roster/protocol.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/limits.h"
#include "diagnosis/setup.h"

#define HEARTBEAT_PER_MEMBER (2500 * UINT64_C(1000)) /* 400 check-ins a second in all */

_Static_assert((int)ROLLCALL__V1__MEMBER_STATE__LOST == MEMBER_LOST, "the two enums must agree");

struct exit_status exit_status_within_bounds(int exit_code, int signal)
{
    return (struct exit_status){exit_code < 0 ? NO_CODE : exit_code,
                                signal > 0 && signal <= INT8_MAX ? signal : 0};
}

char *text_within(char *text, size_t max)
{
    return text && strlen(text) <= max ? text : NULL;
}

uint64_t longest_hold(size_t members, uint64_t lost_after)
{
    return lost_after / (members > LARGE_JOB_MEMBERS ? 2 : 3);
}

uint64_t heartbeat_interval(size_t members, uint64_t most)
{
    uint64_t interval = members * HEARTBEAT_PER_MEMBER;
    if (interval < SECOND)
        interval = SECOND;
    return interval < most ? interval : most;
}

static void bound_setup(Setup *setup)
{
    if (!setup)
        return;
    size_t facts = 0, flaws = 0;
    for (size_t i = 0; i < setup->n_facts && i < MAX_FACTS; i++)
        if (text_within(setup->facts[i], MAX_FACT_BYTES) && fact_value(setup->facts[i]))
            setup->facts[facts++] = setup->facts[i];
    for (size_t i = 0; i < setup->n_flaws && i < MAX_FACTS; i++)
        if (text_within(setup->flaws[i], MAX_LINE_BYTES))
            setup->flaws[flaws++] = setup->flaws[i];
    setup->n_facts = facts;
    setup->n_flaws = flaws;
    setup->program = text_within(setup->program, MAX_ID_BYTES) ? setup->program : "";
}

void setups_bound(Setups *setups)
{
    bound_setup(setups->at_launch);
    bound_setup(setups->of_rank);
    setups->role = text_within(setups->role, MAX_FACT_BYTES) ? setups->role : "";
}

bool check_in_bound(CheckIn *check_in, struct arena *arena, struct error *err)
{
    enum member_state state = (enum member_state)check_in->state;
    if (!HAS(check_in, rank) || check_in->rank >= check_in->expected)
        return fail(err, ERR_MALFORMED, "rank: expected a number below `expected`");
    if (!check_in->instance)
        return fail(err, ERR_MALFORMED, "instance: expected a number above 0");
    if (state == MEMBER_ABSENT || state == MEMBER_LOST)
        return fail(err, ERR_MALFORMED, "state: expected present, finished, failed or left");
    if (HAS(check_in, job_uid) && !text_within(check_in->job_uid, MAX_ID_BYTES))
        return fail(err, ERR_MALFORMED, "job_uid: expected %d bytes at most", MAX_ID_BYTES);
    if (!check_in->report)
        check_in->report = message_new(OUR_TYPE(report), arena);
    Report *report = check_in->report;
    if (report->command && !report->command->id)
        return fail(err, ERR_MALFORMED, "command.id: expected a number above 0");
    if (!report->outcome && state_has_ended(state))
        report->outcome = message_new(OUR_TYPE(outcome), arena);
    if (report->setups)
        setups_bound(report->setups);
    if (check_in->previous && !check_in->previous->command)
        check_in->previous = NULL;
    Outcome *outcomes[] = {report->outcome, check_in->previous};
    for (size_t i = 0; i < COUNT_OF(outcomes); i++)
        if (outcomes[i])
            SET_TEXT(outcomes[i], detail, text_within(outcomes[i]->detail, MAX_DETAIL_BYTES));
    SET_TEXT(check_in, host, text_within(check_in->host, MAX_ID_BYTES));
    SET_TEXT(check_in, node, text_within(check_in->node, MAX_ID_BYTES));
    return !report->progress || progress_check(report->progress, err);
}

Row *row_to_message(const struct roster *roster, size_t rank, struct arena *arena)
{
    const struct member_row *member = &roster->members[rank];
    Row *row = message_new(OUR_TYPE(row), arena);
    row->rank = (uint32_t)rank;
    row->state = (unsigned)member->state;
    row->is_waiting = member->is_waiting;
    SET_TEXT(row, host, member->host);
    SET_TEXT(row, node, member->node);
    SET_TEXT(row, ip, *member->ip ? member->ip : NULL);
    if (state_has_ended(member->state))
        SET_EXIT_STATUS(row, member->exit_status);
    SET_IF(row, step, member->progress_ns && member->step >= 0, member->step);
    SET_IF(row, progress_ns, member->progress_ns, member->progress_ns);
    return row;
}

void row_from_message(struct roster *roster, const Row *row)
{
    if (row->rank >= roster->expected)
        return;
    struct member_row *member = &roster->members[row->rank];
    replace_text(&member->host, text_within(row->host, MAX_ID_BYTES));
    replace_text(&member->node, text_within(row->node, MAX_ID_BYTES));
    snprintf(member->ip, sizeof member->ip, "%s", HAS(row, ip) ? row->ip : "");
    member->state = (enum member_state)row->state;
    member->is_waiting = row->is_waiting;
    member->exit_status = EXIT_STATUS_OF(row);
    member->step = HAS(row, step) ? row->step : -1;
    member->progress_ns = row->progress_ns;
    member->revision = ++roster->revision;
}

Failure *failure_to_message(const struct failure *failure, struct arena *arena)
{
    if (failure->rank == NO_RANK)
        return NULL;
    Failure *message = message_new(OUR_TYPE(failure), arena);
    message->rank = (uint32_t)failure->rank;
    message->time_ns = failure->time_ns;
    SET_TEXT(message, host, failure->host);
    SET_TEXT(message, detail, failure->detail);
    SET_EXIT_STATUS(message, failure->exit_status);
    message->is_silence = failure->is_silence;
    return message;
}

struct failure failure_from_message(const Failure *message, size_t expected, uint64_t now)
{
    if (!message || message->rank >= expected)
        return (struct failure){.rank = NO_RANK};
    return (struct failure){.rank = message->rank,
                            .host = text_within(message->host, MAX_ID_BYTES),
                            .detail = text_within(message->detail, MAX_DETAIL_BYTES),
                            .exit_status = EXIT_STATUS_OF(message),
                            .time_ns = message->time_ns < now ? message->time_ns : now,
                            .is_silence = message->is_silence};
}
