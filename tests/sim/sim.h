/*
 * A whole job in one process, on a clock of its own: the real state machines of src/roster, joined
 * by a network and by pods that misbehave as a seed says. One seed always gives the same story.
 */
#pragma once

#include "roster/chief.h"
#include "roster/member.h"
#include "runs/store.h"

#define LOST_AFTER (15 * SECOND)

enum { MOST_PODS = 64 };

/* What the seed chose. */
struct scenario {
    size_t size;
    unsigned chain; /* commands that each pod runs, one after another */
    bool is_embedded, has_disk;
    bool is_healthy; /* no command fails, and no pod is replaced */
    bool chief_restarts;
    bool has_barrier;
    bool needs_peers; /* a command cannot succeed while a peer waits to start the same one */
    unsigned trouble_percent; /* of check-ins that are dropped, repeated or much delayed */
    uint64_t linger;
    unsigned restarts; /* --restarts, in place of a launcher that runs failed commands again */
};

struct packet {
    uint8_t *bytes;
    size_t size;
};

/* One `rollcall run`, and the truth about its command. */
struct run_process {
    enum { RUN_NONE, RUN_WAITING, RUN_RUNNING, RUN_REPORTING } stage;
    Command command;
    int exit_code;
    bool is_attached, has_posted_exit, is_clearing;
    uint64_t exit_answered_by;
};

/* A check-in that the chief is holding. */
struct held {
    struct packet check_in;
    uint64_t request, connection;
};

struct saved_outcome {
    Command command; /* its id is 0 if there is none */
    struct outcome outcome;
};

struct pod {
    size_t rank;
    struct placement placement;
    uint64_t process; /* the running rollcall's instance, or 0 */
    uint64_t paused_until, tick_at, stop_by;
    struct workload workload;
    struct member member;
    uint64_t requests[CHANNELS], connections[CHANNELS];

    struct run_process run;
    unsigned launched, done; /* commands of the chain */
    unsigned restarts;
    bool is_cancelled;
    uint64_t released_command, released_line;
    uint64_t started_command;
    bool has_been_released, has_raised;
    bool may_rejoin; /* its last command that was released failed, or was killed */

    struct saved_outcome saved, saved_previous; /* its disk */
};

struct event;

struct world {
    uint64_t seed, random_state, now, last_id;
    bool is_verbose;
    struct scenario scenario;
    struct event *events; /* a heap */
    size_t event_count, event_capacity;
    struct pod pods[MOST_PODS];

    /* Pod 0's. */
    struct chief chief;
    struct store store;
    struct packet saved_roster;
    uint64_t recorded_attempt, own_sequence;
    bool is_record_due, is_review_due;
    struct held held[MOST_PODS];
    uint64_t owned_connections[MOST_PODS];

    uint64_t last_opened_ticket;
    unsigned openings, failures;
    uint64_t deadlocked_at; /* 0 unless commands wait for peers that wait for them */
    bool is_out_of_step;    /* different commands of the chain were released together */
    bool was_disturbed;     /* some rollcall was paused, killed or restarted */
};

/* What an event's handler is given. */
struct delivery {
    uint64_t process; /* if not 0, it is for this rollcall, and waits while that is paused */
    uint64_t id, connection;
    size_t from;
    enum channel channel;
    int kind;
    struct packet packet; /* freed after the handler */
};

typedef void handler(struct world *world, struct pod *pod, struct delivery *delivery);

/* world.c */
uint64_t pick(struct world *world, uint64_t least, uint64_t most);
bool chance(struct world *world, unsigned percent);
void schedule(struct world *world, uint64_t delay, struct pod *pod, handler *handle,
              struct delivery delivery);
/* Returns false once no event is left. */
bool advance(struct world *world);
void discard_events(struct world *world);
struct packet pack(const void *message);
void trace(const struct world *world, const struct pod *pod, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Ends the program, with the seed. */
void require(const struct world *world, bool holds, const char *invariant);

/* rollcalls.c: the part that src/roster/membership plays. */
void rollcall_start(struct world *world, struct pod *pod);
void rollcall_kill(struct world *world, struct pod *pod);
void rollcall_announce(struct world *world, struct pod *pod);
void rollcall_stop(struct world *world, struct pod *pod);
bool rollcall_is_settled(const struct world *world, const struct pod *pod);

/* commands.c: the part that `rollcall run` and the launcher play. */
handler launch_command;
/* The pod's rollcall has changed, so its `run` may have something to learn or say. */
void run_wake(struct world *world, struct pod *pod);
void run_end(struct world *world, struct pod *pod, int exit_code);
void run_kill(struct world *world, struct pod *pod);
void run_on_rollcall_stopped(struct world *world, struct pod *pod);

/* restarts.c */
bool restart_is_called_off(struct world *world, const struct pod *pod);
/* Whether a `run` whose command has ended stays for a restart. */
bool restart_is_pending(struct world *world, struct pod *pod);
void restart_cancel(struct world *world, struct pod *pod);
void check_restart(const struct world *world, const struct pod *pod);
void check_restarts_end(const struct world *world);

/* invariants.c */
bool must_finish(const struct scenario *scenario);
void check_opening(struct world *world);
void check_verdict(const struct world *world);
void check_start(const struct world *world, const struct pod *pod);
bool is_awaited_by(const struct pod *pod, const struct pod *peer);
void check_liveness(struct world *world);
void check_member(const struct world *world, const struct pod *pod);
void check_last_record(const struct world *world);
void check_end(const struct world *world);
