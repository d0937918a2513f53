/* This sidecar's part in the roster: as the chief, at its server, or as a member, over a client. */
#pragma once

#include "membership/membership.h"
#include "roster/check_in.h"

/* What the state directory keeps beside the runs. */
#define POD_KEY "pod"
#define POSTED_ENV_KEY "environment"
#define OUTCOME_KEY "outcome"
#define ROSTER_KEY "roster"

#define NO_TOKEN_FOR_CHIEF                                                                         \
    "there is no roster: check-ins between hosts need ROLLCALL_TOKEN or --token-file"

/* The training work beside us, as far as it has reported. */
struct work {
    uint64_t work_generation;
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
    struct membership_parts parts;
    uint64_t instance, sequence;
    uint64_t clock_offset;
    struct work work;
    bool has_passed_wait;

    struct placement placement;
    struct chief_server *server; /* at most one of these two */
    struct chief_client *client;
    struct error why_none; /* if there is neither */
    uint64_t
        version_base; /* so that no version of the roster repeats after a change of placement */

    struct hold_queue check_ins, local_holds;
    struct timer stop_deadline;
    void (*on_stopped)(void *context);
    void *stop_context;
};

/* membership.c */

/* Takes the placement that the task now gives, if it has changed. */
void membership_refresh(struct membership *membership);

/* The wall clock as it was at the start, carried on by the long_poll one. */
uint64_t membership_now(const struct membership *membership);

/* Our check-in, less what a client knows of the chief. The caller releases its progress. */
struct check_in membership_check_in(struct membership *membership);

/* The work's state has changed: the chief is told at once. */
void membership_announce(struct membership *membership);

/* For the server and the client: the roster has changed, and waiters should look again. */
void membership_on_change(struct membership *membership);

/* work.c */

void work_restore(struct membership *membership);

/* Notes, among the store's open changes, that any outcome is void. Follow with work_begin(). */
void work_note_beginning(struct store *store);
void work_begin(struct membership *membership);

/* Unless `must_be_stored`, a disk that fails does not stop the chief from being told. */
bool work_end(struct membership *membership, struct exit_status exit_status, const char *detail,
              bool must_be_stored, struct error *err);

/* Lays the later of two progress bodies, which are both valid, over the earlier (or NULL). */
void progress_bodies_merge(json_t **earlier, json_t *later);

/* server.c */

struct chief_server *chief_server_open(struct membership *membership);
void chief_server_close(struct chief_server *server);
struct chief *chief_server_chief(struct chief_server *server);
void chief_server_check_self_in(struct chief_server *server);
void chief_server_conclude(struct chief_server *server);

/* client.c */

struct chief_client *chief_client_open(struct membership *membership);
void chief_client_close(struct chief_client *client);
const struct replica *chief_client_replica(const struct chief_client *client);

/* Why the last check-in failed, or NULL if it was accepted. */
const char *chief_client_error(const struct chief_client *client);

/* Checks in at once, beside the check-in that the chief is holding. */
void chief_client_hurry(struct chief_client *client);

/* Whether the chief has heard the last change, or there is no point in waiting for it to. */
bool chief_client_is_settled(const struct chief_client *client);

/* Has every member's row sent for a while. Returns whether they are worth waiting for. */
bool chief_client_watch(struct chief_client *client);

/* The task, which a member always has. */
const struct task *membership_task(const struct membership *membership);
