/*
 * The chief's end of the check-in protocol: who holds each rank, when the barrier opens, when an
 * attempt begins and ends, and who failed first.
 *
 * It is a pure state machine. It is handed an event and the time, and returns what to do, so a
 * simulation can drive it through faults that are hard to stage. It guarantees that
 *
 * - a command is released only when every rank has one waiting, or when it follows none that
 *   finished and every other rank is running or has finished;
 * - no command waits for a peer that is waiting for it, whatever has restarted;
 * - an attempt begins only when work starts, and never because a rollcall paused or restarted;
 * - commands are restarted all together, or not at all;
 * - a check-in that is late or repeated changes nothing.
 *
 * The job is gathering until the barrier opens, and then running. It gathers again once a failure
 * is certain, or when new work comes after every rank has finished.
 */
#pragma once

#include "base/clock.h"
#include "base/table.h"
#include "diagnosis/comparison.h"
#include "diagnosis/settling.h"
#include "roster/kept_report.h"
#include "roster/placement.h"
#include "roster/steps.h"

enum command_stage {
    STAGE_NONE, /* there is only a sidecar */
    STAGE_WAITING,
    STAGE_RELEASED, /* it has not said yet that it has started */
    STAGE_STARTED,
    STAGE_ENDED,
};

/* What a rank counts as at the barrier. The chief keeps a tally of each. */
enum trait {
    TRAIT_WAITING,    /* a command of `run` waits for the barrier */
    TRAIT_ACCEPTED,   /* that command has accepted the ticket on offer */
    TRAIT_READY,      /* it does not stand in the way of a start of all ranks */
    TRAIT_REJOINABLE, /* it is ready, running or finished, so others may rejoin it */
    TRAIT_UNANSWERED, /* it was released, and has not been heard to start */
    TRAIT_RUNNING,    /* a command of `run` was released or has started */
    TRAIT_AWAITED,    /* its work is run by `run`, and none is running */
    TRAIT_DONE,       /* its part in the attempt has finished */
    TRAIT_WILL_STOP,  /* its command runs, and is ended once another rank has failed */
    TRAIT_UNHELD,     /* its command runs, and had no barrier */
    TRAIT_RESTARTING, /* it waits, and may start only together with all others */
    TRAITS,
};

/* What only the chief knows of a rank. */
struct rank_holder {
    uint64_t instance, superseded_instance, pod_fingerprint, sequence, work_generation;
    uint64_t heard_at;
    uint64_t dropped_at;      /* 0 while it is connected */
    uint64_t known_broadcast; /* the broadcast revision that the member has acknowledged */
    uint64_t starts;          /* attempts that began with this instance here */
    uint64_t first_attempt;   /* the attempt that its present work began in, or waited for */
    bool is_embedded;
    bool is_foreign; /* it is of another release, so it is refused, and starts without us */
    int node_rank, local_rank, pid;
    uint16_t probe_port;
    bool is_in_pod;
    struct member_steps steps;

    uint64_t command, ticket, line;
    uint64_t finished_line;   /* of the last command that finished, or 0 */
    uint64_t counted_command; /* the last command that the barrier counted */
    enum command_stage stage;
    bool is_wait; /* the command starts without our word */
    bool has_unsent_grant;
    bool uses_run, has_failed, has_finished;
    bool stops_on_failure, skips_barrier, may_restart, is_restart;
    unsigned traits;

    struct kept_report report;
    enum output_claim output_claim; /* the best for which it has a place among the few */
    bool is_survivor;               /* its command has been running since an earlier attempt */

    uint64_t detached_at;      /* its sidecar has restarted, and the command has not come back */
    const char *presumption;   /* why we take it to have failed, until we learn otherwise */
    uint64_t presumed_at;      /* when it was last known to be well */
    uint64_t presumed_command; /* the command whose return would clear it */
    bool presumed_unanswered;  /* that command had not been heard to start */
};

/* These two are stored on disk as numbers. */
enum phase { PHASE_GATHERING, PHASE_RUNNING, PHASE_FINISHED };
enum next_start {
    NEXT_IS_NEW,
    NEXT_ADOPTS,  /* sidecars alone began the attempt, and its commands have yet to start */
    NEXT_RESUMES, /* the attempt began under an earlier chief, and may be going on */
};

/* Times when rollcall was out of touch and the work went on. */
struct gaps {
    size_t count, first_rank;
    uint64_t longest;
};

/* When to make the attempt's verdict again from the members' reports. */
struct judging {
    uint64_t revision, judged_revision, due;
    size_t members_with_output[CLAIMS];
    bool is_stale, has_waiting_command;
    bool is_closed; /* the attempt is over, and the next has not begun */
};

/* The members at one address, of which the first probes the links for all. */
struct machine {
    size_t member;
    struct kept results;
};

/* Its id is 0 unless one has begun since the job was last well. */
struct probe_round {
    uint64_t id;
    struct machine *machines;
    size_t count, awaited;
    struct table by_address;
};

struct attempt_timing {
    uint64_t attempt;
    Timing timing;
    uint64_t last_step, last_step_ns, longest_step, ended_ns;
};

struct restart_word {
    bool is_wanted; /* some command has --restarts */
    Rollcall__V1__Restart__Decision decision;
    char obstacle[64];
};

/* A ticket names one opening of the barrier. Each is 0 if there is none. */
struct tickets {
    uint64_t offered, opened, inherited;
};

struct cached_text {
    struct buf text;
    uint64_t revision, made_at;
};

struct chief {
    struct roster roster;
    struct rank_holder *holders;
    struct host_list nodes; /* borrowed */
    char *coordinator, *lost_detail;
    uint64_t instance, lost_after, wake_at;
    uint64_t began_at;
    uint64_t now; /* of the present step */
    bool members_are_processes;

    enum phase phase;
    enum next_start next_start;
    bool has_commands;          /* some command of `run` has started in this attempt */
    uint64_t begun_attempt;     /* the last that this chief began, took up or restored */
    bool has_inherited_attempt; /* our attempts are numbered on from an earlier chief's */
    uint64_t attempt_began_at;
    struct job_steps steps;
    size_t tally[TRAITS];
    struct tickets tickets;
    uint64_t unfinished_line; /* of an earlier chief's command that nobody heard finish, or 0 */

    struct failure certain_failure; /* the earliest failure that is more than presumed */
    struct buf last_failure;        /* the first failure of the attempt before, in words */
    struct gaps gaps;
    struct judging judging;
    struct verdicts verdicts;
    struct restart_word restart;
    struct attempt_timing *timings;
    size_t timing_count;
    struct comparison *comparison;
    struct probe_round probes;
    bool is_probeable; /* some member accepts probes */
    bool is_check;     /* the commands are those of `rollcall check` */

    uint64_t broadcast_revision; /* goes up with each change that every member must hear at once */
    uint64_t state_revision;     /* the roster's revision when a member's state last changed */
    struct cached_text missing, obstacles;
};

struct chief_event {
    enum { CHIEF_CHECK_IN, CHIEF_REFUSAL, CHIEF_DISCONNECT, CHIEF_TICK, CHIEF_STOP } type;

    const CheckIn *check_in;
    const char *ip;

    size_t rank;      /* whose connection closed */
    bool hung_up;     /* during a hold, so the member was there until this moment */
    bool has_backlog; /* other check-ins have arrived, and have not been read yet */
};

struct chief_actions {
    bool record_now;     /* write the job's run and save the roster, before any reply */
    bool record_soon;    /* record it shortly, along with whatever else changes by then */
    bool review_replies; /* ask chief_has_update() of each check-in that is held */
    uint64_t wake_at;    /* send CHIEF_TICK then; 0 for never */
};

/* `instance` is random. */
void chief_init(struct chief *chief, const struct placement *placement, uint64_t instance,
                uint64_t lost_after);
void chief_free(struct chief *chief);

/* Our own task has been detected again. `nodes` is borrowed. */
void chief_take_names(struct chief *chief, const struct placement *placement,
                      struct host_list nodes);

/* Ask before sending CHIEF_CHECK_IN, or else CHIEF_REFUSAL. ERR_CONFLICT says why. */
bool chief_admits(const struct chief *chief, const CheckIn *check_in, const char *ip,
                  struct error *err);

/* `now` never steps, and is near the wall clock. */
struct chief_actions chief_step(struct chief *chief, const struct chief_event *event, uint64_t now);

/*
 * Work in proportion to the job cannot be done for each check-in. A large job gathers changes that
 * are not urgent for this long, and in any other it is 0.
 */
uint64_t chief_gathering_time(const struct chief *chief);

/* Whether there is something that this member should not wait for. */
bool chief_has_update(const struct chief *chief, const CheckIn *check_in);

/* How long to hold a check-in for which there is no update. */
uint64_t chief_heartbeat(const struct chief *chief, const CheckIn *check_in);

/* Counts, and only those rows that the member wants and lacks. Text is borrowed. */
CheckInReply *chief_reply(struct chief *chief, const CheckIn *check_in, struct arena *arena);

/* The chief's word to that rank's command. */
Grant chief_grant(const struct chief *chief, size_t rank);

/* NULL while it is undecided. */
Restart *chief_restart(const struct chief *chief, struct arena *arena);

/* NULL unless this chief saw that attempt. */
const Timing *chief_timing(const struct chief *chief, uint64_t attempt);

/* What the job's stalls and failures have cost, as a sentence; or nothing. */
void chief_describe_cost(const struct chief *chief, struct buf *out);

/* NULL unless that rank has links to probe. */
ProbeOrder *chief_probe_order(const struct chief *chief, size_t rank, struct arena *arena);

/* Whether every member that is present has acknowledged the last broadcast. */
bool chief_has_informed_all(const struct chief *chief);

/* Whether a chief that is stopping has no more outcomes to wait for. */
bool chief_may_stop(const struct chief *chief);

/* Who is missing from the roster, and who keeps the barrier closed. */
const char *chief_missing_text(struct chief *chief);
const char *chief_barrier_text(struct chief *chief);

/* NULL before the first step. */
const Diagnosis *chief_diagnosis(const struct chief *chief);

SavedRoster *chief_save(const struct chief *chief, struct arena *arena);

/* Call before the first step. Returns false, and does nothing, if it was another execution's. */
bool chief_restore(struct chief *chief, const SavedRoster *saved, uint64_t now);
