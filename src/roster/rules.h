/* What the files of the chief's state machine share. Each calls only those that come before it. */
#pragma once

#include "roster/chief.h"

/* Whether a command of `run` is under way on this rank, for all that we know. */
static inline bool holder_is_running(const struct rank_holder *holder)
{
    return !holder->is_wait && (holder->stage == STAGE_RELEASED || holder->stage == STAGE_STARTED);
}

/* A container that restarts runs its whole chain again, until it reaches the peer's command. */
static inline bool holder_is_catching_up(const struct rank_holder *holder, uint64_t line,
                                         const struct rank_holder *peer)
{
    return holder_is_running(peer) && line == peer->line && holder->finished_line &&
           line != holder->finished_line;
}

/* tally.c */

/* Call after any change to the rank's holder. */
void tally_recount(struct chief *chief, size_t rank);
void tally_recount_all(struct chief *chief);
void tally_set_state(struct chief *chief, size_t rank, enum member_state state);
void chief_note_gap(struct chief *chief, size_t rank, uint64_t length);

/* links.c */

void links_begin_round(struct chief *chief);
void links_end_round(struct chief *chief);
void links_take_check_in(struct chief *chief, const CheckIn *check_in);

/* Adds nothing until the round is over, since a part of the results may point the wrong way. */
void links_describe(const struct chief *chief, size_t rank, Evidence *evidence);

/* timing.c */

void timing_begin_attempt(struct chief *chief);
void timing_note_step(struct chief *chief, int64_t step, uint64_t time_ns);
void timing_follow(struct chief *chief, const Diagnosis *diagnosis, const struct inquiry *inquiry);

/* restarts.c */

void restarts_take_check_in(struct chief *chief, const CheckIn *check_in);

/* Returns whether to ask again soon, though nothing has changed. */
bool restarts_decide(struct chief *chief, const Diagnosis *diagnosis);

/* obstacles.c, and then reports.c */

/* Cuts down what it is given, and keeps a copy. */
void reports_take_evidence(struct chief *chief, size_t rank, Evidence *given, uint64_t now);

void reports_take_setups(struct chief *chief, size_t rank, const Setups *setups);

/* An attempt keeps a rank's first failure, whatever the rank does next. */
void reports_note_end(struct chief *chief, size_t rank, struct exit_status status,
                      const char *detail, bool has_started, uint64_t time_ns);

/* Makes the verdict again if it is due, or sets when it will be. */
void reports_update(struct chief *chief, bool is_urgent, bool is_last);

/* The attempt is over; the next has begun. */
void reports_close(struct chief *chief);
void reports_reopen(struct chief *chief);

/* Takes NULL too. */
void reports_inherit(struct chief *chief, const Diagnosis *diagnosis);
void reports_free(struct chief *chief);

/* failures.c */

/* Records a failure that nothing can take back. It ends the attempt. */
void failures_record(struct chief *chief, struct failure failure);

/* Takes the rank to have failed, unless its work turns out to have gone on. */
void failures_presume(struct chief *chief, size_t rank, enum member_state state, const char *why,
                      uint64_t last_well_at);
void failures_confirm(struct chief *chief, size_t rank);
void failures_retract(struct chief *chief, size_t rank);
void failures_clear(struct chief *chief);

/* The rank's work has ended badly, which lets its next command rejoin if this one had started. */
void failures_mark_failed(struct rank_holder *holder);

/* Whether it is a `run` whose connection has dropped. */
bool failures_may_have_vanished(const struct chief *chief, size_t rank);

/* A member that dropped before the first failure and is not lost yet, or NO_RANK. */
long failures_suspect(const struct chief *chief);

/* barrier.c */

/* Opens the barrier, and begins or finishes the attempt, if the tallies now allow it. */
void barrier_settle(struct chief *chief, uint64_t now);

/* admission.c */

/* Whether the check-in comes from the pod or task that last held its rank. */
bool admission_is_same_pod(const struct chief *chief, const CheckIn *check_in, const char *ip);

/* A member of another release starts its command unasked, so the barrier must not wait for it. */
void admission_note_refusal(struct chief *chief, const CheckIn *check_in);

/* recovery.c */

/* Takes what a member remembers from the chief before this one. */
void recovery_take_recollection(struct chief *chief, const CheckIn *check_in);

/* check_in.c */

void check_in_apply(struct chief *chief, const struct chief_event *event, uint64_t now);
