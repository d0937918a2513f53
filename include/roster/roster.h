/* Who is here. The chief's roster is the truth, and each member keeps a copy of part of it. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#include "base/buf.h"
#include "base/exit_status.h"
#include "task/hostlist.h"

enum member_state {
    MEMBER_ABSENT, /* has never checked in */
    MEMBER_PRESENT,
    MEMBER_FINISHED,
    MEMBER_FAILED,
    MEMBER_LEFT,
    MEMBER_LOST,
    MEMBER_STATES,
};

extern const char *const member_state_names[MEMBER_STATES];

static inline bool state_has_ended(enum member_state state)
{
    return state == MEMBER_FINISHED || state == MEMBER_FAILED;
}

enum { NO_RANK = -1, MAX_DETAIL_BYTES = 4096 };

struct member_row {
    enum member_state state;
    struct exit_status exit_status; /* if it has finished or failed */
    bool is_waiting;                /* its command is at the barrier */
    char *host, *node;
    char ip[INET6_ADDRSTRLEN];
    int64_t step;         /* negative if its reports have none */
    uint64_t progress_ns; /* 0 if it has made no report */
    uint64_t revision;
};

struct failure {
    long rank; /* NO_RANK if there is no failure */
    char *host, *detail;
    struct exit_status exit_status;
    uint64_t time_ns;
    bool is_silence; /* the member was only lost, and may come back */
};

struct roster {
    char *job;     /* may be NULL */
    char *job_uid; /* NULL until it is given, learnt, or made as the first attempt begins */
    size_t expected;
    struct member_row *members;
    size_t counts[MEMBER_STATES];
    uint64_t attempt; /* how many have begun */
    struct failure first_failure;
    long straggler; /* the member that the diagnosis calls slow, or NO_RANK */
    uint64_t revision;
};

void roster_init(struct roster *roster, const char *job, size_t expected);
void roster_free(struct roster *roster);

size_t roster_count_here(const struct roster *roster);
bool roster_is_complete(const struct roster *roster);

void roster_set_state(struct roster *roster, size_t rank, enum member_state state);

/* Of the members that are here and report steps. NO_RANK if there are none. */
long roster_lowest_step_rank(const struct roster *roster);

/* These keep a copy of `failure` if it is the earliest so far, and return whether it is. */
bool failure_keep_earlier(struct failure *first, const struct failure *failure);
bool roster_note_failure(struct roster *roster, const struct failure *failure);

void failure_clear(struct failure *failure);
void roster_clear_failure(struct roster *roster);

/* "Rank 2 (bert-2) exited with code 1", and then the detail. */
void failure_describe(struct buf *out, const struct failure *failure);

/*
 * The ranks in the states of that bit set, as ranges with their hosts. `nodes` are the job's hosts,
 * which tell where a rank that has never checked in should be.
 */
void roster_describe(struct buf *out, const struct roster *roster, unsigned states,
                     const struct host_list *nodes);

/* Describes the ranks in groups, by what `phrase_of` says of each. NULL leaves a rank out.  */
void roster_describe_by(struct buf *out, const struct roster *roster,
                        const char *(*phrase_of)(const void *context, size_t rank),
                        const void *context, const struct host_list *nodes);

/* "3 of 4 are here", and who is not. */
void roster_describe_missing(struct buf *out, const struct roster *roster,
                             const struct host_list *nodes);

void failure_to_json(struct buf *out, const struct failure *failure, bool with_detail);

struct roster_view {
    const char *chief_error; /* NULL if the chief is reachable */
    bool has_every_row;
    bool is_public;
};

/* The answer to GET /v1/roster. */
void roster_to_json(struct buf *out, const struct roster *roster, const struct roster_view *view);
