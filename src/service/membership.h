/* This sidecar's part in the roster: as the chief, at its desk, or as a member, over a link. */
#pragma once

#include "internal.h"
#include "roster/check_in.h"

#define NO_TOKEN_FOR_CHIEF                                                                         \
    "there is no roster: check-ins between hosts need ROLLCALL_TOKEN or --token-file"

/* Where we stand in the job, as the task and the flags have it. */
struct seat {
    char *job;
    size_t rank, expected;
    struct endpoint chief;
};

/* The training work beside us, as far as it has reported. */
struct work {
    uint64_t life;
    enum member_state state;
    struct exit_status exit_status;
    char *detail;
    uint64_t ended_at;
    int pid;
    struct connection_owner attachment; /* of `rollcall run` */

    int64_t step;
    uint64_t progress_at; /* 0 before the first report */
    json_t *unsent_progress;
};

struct membership {
    struct service *service;
    uint64_t instance, sequence;
    uint64_t clock_offset;
    struct work work;
    bool has_passed_wait;

    struct seat seat;
    struct desk *desk; /* at most one of these two */
    struct link *link;
    struct error why_none; /* if there is neither */
    uint64_t version_base; /* so that no version of the roster repeats after a change of seat */

    struct hold_queue check_ins, local_holds;
    struct timer stop_deadline;
    void (*on_stopped)(void *context);
    void *stop_context;
};

/* seat.c */

/* Fails with the reason if this task is in no roster. `own_port` is 0 if it is not chosen yet. */
bool seat_find(struct seat *seat, const struct identity *identity, int own_port, struct error *err);

/* Whether check-ins would have to cross hosts, which takes a token. */
bool seat_is_remote(const struct seat *seat);

bool chief_flag_check(const char *text, struct error *err);

/* membership.c */

struct membership *membership_new(struct service *service);

/* Takes the seat that the task now gives, if it has changed. */
void membership_refresh(struct membership *membership);

void membership_stop(struct membership *membership, void (*done)(void *), void *context);

/* Has the chief's run say how things ended. Call it before the server stops. */
void membership_conclude(struct membership *membership);
void membership_free(struct membership *membership);

/* The wall clock as it was at the start, carried on by the steady one. */
uint64_t membership_now(const struct membership *membership);

/* NULL, with the reason, if there is none. */
const struct roster *membership_roster(const struct membership *membership, struct error *err);

/* How many attempts have begun with us here. */
uint64_t membership_starts(const struct membership *membership);

/* Whether the roster is complete; if not, and `why` is not NULL, who is missing. */
bool membership_is_complete(const struct membership *membership, struct buf *why);

/* The first failure in words, with any doubt about it. Adds nothing if there is none. */
void membership_describe_failure(const struct membership *membership, struct buf *out);

/* Our check-in, less what a link knows of the chief. The caller releases its progress. */
struct check_in membership_check_in(struct membership *membership);

/* The work's state has changed: the chief is told at once. */
void membership_tell(struct membership *membership);

/* For the desk and the link: the roster has changed, and waiters should look again. */
void membership_on_change(struct membership *membership);

/* work.c */

void work_restore(struct membership *membership);

/* Notes, among the store's open changes, that any outcome is void. Follow with work_begin(). */
void work_note_beginning(struct service *service);
void work_begin(struct membership *membership);

/* Unless `must_be_stored`, a disk that fails does not stop the chief from being told. */
bool work_end(struct membership *membership, struct exit_status exit_status, const char *detail,
              bool must_be_stored, struct error *err);

/* `body` is a progress body. */
bool work_report_progress(struct membership *membership, json_t *body, struct error *err);

/* Lays the later of two progress bodies, which are both valid, over the earlier (or NULL). */
void progress_bodies_merge(json_t **earlier, json_t *later);

/* desk.c */

struct desk *desk_open(struct membership *membership);
void desk_close(struct desk *desk);
struct chief *desk_chief(struct desk *desk);
void desk_check_self_in(struct desk *desk);
void desk_conclude(struct desk *desk);

/* link.c */

struct link *link_open(struct membership *membership);
void link_close(struct link *link);
const struct mirror *link_mirror(const struct link *link);

/* Why the last check-in failed, or NULL if it was accepted. */
const char *link_error(const struct link *link);

/* Checks in at once, beside the check-in that the chief is holding. */
void link_hurry(struct link *link);

/* Whether the chief has heard the last change, or there is no point in waiting for it to. */
bool link_is_settled(const struct link *link);

/* Has every member's row sent for a while. Returns whether they are worth waiting for. */
bool link_watch(struct link *link);
