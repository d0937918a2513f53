/* What the files of the membership component share. */
#pragma once

#include "roster/member.h"
#include "roster/membership/membership.h"

#define NO_TOKEN_FOR_CHIEF                                                                         \
    "there is no roster: check-ins between hosts need a HOME, ROLLCALL_TOKEN or --token-file"

#define HOMES_NOT_SHARED                                                                           \
    "it has another secret, as when the nodes do not share a home directory; export one "          \
    "ROLLCALL_TOKEN for all ranks"

/* The `rollcall run` that attached last. */
struct attached_run {
    bool is_attached;
    uint64_t command, sequence, evidence_revision, setups_revision;
    struct kept setups; /* until they are passed on */
    char *cannot_wait;
    void (*on_change)(void *context); /* NULL unless we are embedded in it */
    void *context;
};

struct membership {
    struct membership_parts parts;
    uint64_t clock_offset;
    struct workload workload;
    struct attached_run run;
    struct connection_owner attachment; /* its connection, unless we are embedded in it */

    struct placement placement;
    struct chief_server *server; /* at most one of these two */
    struct chief_client *client;
    struct link_prober *prober; /* NULL unless a `run` has attached, in a job of several hosts */
    struct error why_none;      /* if there is neither */
    uint64_t revision_base;     /* so that no revision repeats after a change of placement */
    uint64_t replicas_made;
    struct kept own_verdict; /* see member_diagnosis() */
    bool is_dormant;         /* see saved_state_restore() */
    bool has_restored, has_own_reports;
    struct receipt recording; /* of the last write of the job's run */
    struct timer orphan_check;

    struct hold_queue check_ins, attachments, local_holds;
    struct timer stop_deadline;
    void (*on_stopped)(void *context);
    void *stop_context;
};

/* The wall clock as it was at the start, carried on by the steady one. */
uint64_t membership_now(const struct membership *membership);

/* Never 0, and exact in any JSON parser. */
uint64_t random_id(void);

/* Someone of the job has shown up, so a chief that was dormant takes up its roster. */
void membership_wake(struct membership *membership);

/* The workload has changed: the chief is told at once. */
void membership_announce(struct membership *membership);

/* The roster has changed, and waiters should look again. */
void membership_on_change(struct membership *membership);

/* A member has checked in with nothing new, which our own exit or stop may be waiting for. */
void membership_on_acknowledgement(struct membership *membership);

/* Gives the workload the set-ups that `run` has sent, once the token is known. */
void membership_pass_on_setups(struct membership *membership);

/* Detects the task again. Unless `must_be_stored`, a disk that is failing does not stop that. */
bool membership_adopt_environment(struct membership *membership, const char *text, size_t size,
                                  bool must_be_stored, struct error *err);

bool membership_check_is_chief(struct membership *membership, struct error *err);
