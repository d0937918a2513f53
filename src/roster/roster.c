#include "roster/roster.h"

#include <stdlib.h>

const char *const member_state_names[MEMBER_STATES] = {"absent", "present", "finished",
                                                       "failed", "left",    "lost"};

void roster_init(struct roster *roster, const char *job, size_t expected)
{
    *roster = (struct roster){.job = xstrdup(job),
                              .expected = expected,
                              .members = xcalloc(expected, sizeof *roster->members),
                              .counts[MEMBER_ABSENT] = expected,
                              .first_failure.rank = NO_RANK,
                              .straggler = NO_RANK,
                              .revision = 1};
}

void roster_free(struct roster *roster)
{
    for (size_t rank = 0; rank < roster->expected; rank++) {
        free(roster->members[rank].host);
        free(roster->members[rank].node);
    }
    roster_clear_failure(roster);
    free(roster->members);
    free(roster->job);
    free(roster->job_uid);
}

size_t roster_count_here(const struct roster *roster)
{
    return roster->counts[MEMBER_PRESENT] + roster->counts[MEMBER_FINISHED];
}

bool roster_is_complete(const struct roster *roster)
{
    return roster_count_here(roster) == roster->expected;
}

void roster_set_state(struct roster *roster, size_t rank, enum member_state state)
{
    struct member_row *member = &roster->members[rank];
    roster->counts[member->state]--;
    roster->counts[state]++;
    member->state = state;
    member->revision = ++roster->revision;
}

long roster_lowest_step_rank(const struct roster *roster)
{
    const struct member_row *slowest = NULL;
    for (const struct member_row *member = roster->members;
         member < roster->members + roster->expected; member++) {
        bool is_here = member->state == MEMBER_PRESENT || member->state == MEMBER_FINISHED;
        if (is_here && member->progress_ns && member->step >= 0 &&
            (!slowest || member->step < slowest->step))
            slowest = member;
    }
    return slowest ? slowest - roster->members : NO_RANK;
}

bool failure_keep_earlier(struct failure *first, const struct failure *failure)
{
    if (failure->rank == NO_RANK || (first->rank != NO_RANK && first->time_ns <= failure->time_ns))
        return false;
    failure_clear(first);
    *first = *failure;
    first->host = xstrdup(failure->host);
    first->detail = xstrdup(failure->detail);
    return true;
}

void failure_clear(struct failure *failure)
{
    free(failure->host);
    free(failure->detail);
    *failure = (struct failure){.rank = NO_RANK};
}

bool roster_note_failure(struct roster *roster, const struct failure *failure)
{
    bool is_first = failure_keep_earlier(&roster->first_failure, failure);
    roster->revision += is_first;
    return is_first;
}

void roster_clear_failure(struct roster *roster)
{
    roster->revision += roster->first_failure.rank != NO_RANK;
    failure_clear(&roster->first_failure);
}
