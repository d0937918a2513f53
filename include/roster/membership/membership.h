/*
 * This process's part in the roster, as the chief or as a member, and the workload beside it.
 * It does the I/O for the pure machines in roster/, and decides nothing that they could.
 */
#pragma once

#include "diagnosis/comparison.h"
#include "io/http/server.h"
#include "io/net/dns.h"
#include "io/net/token.h"
#include "roster/placement.h"
#include "roster/protocol.h"
#include "runs/storage/state_dir.h"
#include "task/identity/identity.h"

/* How long an answer waits for the chief, or a chief's for its members, before making do. */
#define CHIEF_PATIENCE (2 * SECOND)
#define CHIEF_HAS_NOT_ANSWERED "the chief (rank 0) has not answered"
/* How often a command that waits is told for whom. */
#define WAITING_UPDATE_INTERVAL SECOND

struct membership_config {
    const char *chief; /* the flag, or NULL */
    uint64_t lost_after, linger;
    bool is_embedded; /* served from within `rollcall run` */
    /* A task that needs none of the others must not keep its place in the scheduler for them. */
    bool lingers_only_for_its_world;
};

/* Each of these must outlive the membership, except that the server stops before it is freed. */
struct membership_parts {
    const struct membership_config *config;
    struct event_base *loop;
    struct resolver *resolver;
    struct token *token;
    struct identity *identity;
    struct store *store;
    struct state_dir *state_dir; /* may be NULL */
    struct http_server *server;
    const Origin *labelled;      /* holds the labels for the job's run */
    int shared_port;             /* ours, if every member can be taken to have the same; else 0 */
    const char *why_unreachable; /* NULL unless we are a chief that members could not find */

    void (*on_change)(void *context); /* the roster has changed, and waiters should look again */
    void *context;
};

struct membership;

/* The placement that a membership would take, or the reason. Call placement_free() either way. */
bool membership_find_placement(struct placement *placement, const struct identity *identity,
                               const char *chief_flag, int own_port, struct error *err);

/* Takes up what the state directory kept of this pod, and joins the roster if there is one. */
struct membership *membership_new(const struct membership_parts *parts);

/* Takes the placement that the task now gives, if it has changed. */
void membership_refresh(struct membership *membership);

/* Takes up what was kept by a state directory that opened late. Later calls do nothing. */
void membership_restore(struct membership *membership);

/* Takes leave of the roster, which may take a chief up to --linger, and then calls `done`. */
void membership_stop(struct membership *membership, void (*done)(void *), void *context);

/* Has the chief's run say how things ended. Call it before the server stops. */
void membership_conclude(struct membership *membership);
void membership_free(struct membership *membership);

/* Reading the roster */

/* NULL, with the reason, if there is none. */
const struct roster *membership_roster(const struct membership *membership, struct error *err);

/* On a chief: whether that member is there, and its work not done. */
bool membership_is_at_work(const struct membership *membership, size_t rank);

/* All zeros if there is no roster. */
const struct placement *membership_placement(const struct membership *membership);

/* Goes up whenever the roster or the view changes. */
uint64_t membership_revision(const struct membership *membership);

struct roster_view membership_view(const struct membership *membership);

/* Has every member's row sent for a while. False while they are worth waiting for. */
bool membership_watch_rows(struct membership *membership);

/* Has the job's whole run sent for a while. False while it is worth waiting for. */
bool membership_watch_run(struct membership *membership);

/* Whether the chief has just changed the job's run, which readers will see once the disk has it. */
bool membership_is_recording(const struct membership *membership);

/* On a member, a store for reading that holds its copy of the job's run. Otherwise NULL. */
const struct store *membership_replica_store(const struct membership *membership);

/* Holds a request briefly, for something that is on its way to or from the chief. */
bool membership_hold_for_chief(struct membership *membership, struct http_request *request,
                               bool (*is_ready)(struct http_request *), struct error *err);

/* Whether the roster is complete; if not, and `why` is not NULL, who is missing. */
bool membership_is_complete(const struct membership *membership, struct buf *why);

/* What keeps the roster from being complete, or else the barrier from opening. */
const char *membership_waiting_for(const struct membership *membership);

/* How many attempts have begun with us here. */
uint64_t membership_starts(const struct membership *membership);

/* Someone waits for the roster, which counts at the barrier. Returns the starts before that. */
uint64_t membership_begin_wait(struct membership *membership);

/* NULL, with the reason, if there is no roster. It lasts until the next call. */
const Diagnosis *membership_diagnosis(struct membership *membership, struct error *err);

/* The diagnosis's summary, if the job has failed or was stopped. */
void membership_describe_failure(struct membership *membership, struct buf *out);

/* On the chief, what the job's trouble has cost so far, as a sentence; or nothing. */
void membership_describe_cost(const struct membership *membership, struct buf *out);

/* On the chief, has the advice go by this failure of an earlier execution too. */
void membership_remember(struct membership *membership, const Diagnosis *earlier);

/* NULL except on the chief. */
const struct comparison *membership_comparison(const struct membership *membership);

/* The id of the job's run. */
const char *membership_run_id(const struct membership *membership);

/* What a collector needs to know of the job, beside its run. It lasts until the next call. */
struct execution {
    const char *uid;         /* NULL until it is given, learnt or made */
    uint64_t chief_instance; /* 0 if no chief has been heard from */
    bool is_chief, continues_attempts;
    bool has_outlived_chief; /* this member's work has ended, and the chief had finished and gone */
    const Diagnosis *unrecorded_verdict; /* a final verdict that the chief's run lacks, or NULL */
};

/* All zeros if there is no roster. */
struct execution membership_execution(struct membership *membership);

/* The workload */

/* Detects the task again with the training container's environment, whose work thereby begins. */
bool membership_take_environment(struct membership *membership, const char *text, size_t size,
                                 struct error *err);

bool membership_end_work(struct membership *membership, struct exit_status status,
                         const char *detail, struct error *err);

/* `body` is a progress body. */
bool membership_report_progress(struct membership *membership, json_t *body, struct error *err);

/* Posted progress is about to be written straight to the job's run, in the same commit. */
bool membership_note_direct_progress(struct membership *membership, struct error *err);

enum member_state membership_state(const struct membership *membership);

/* The last step that the workload reported, or -1. */
int64_t membership_step(const struct membership *membership);

/* Whether the workload's last change has been heard, or there is no point in waiting for that. */
bool membership_is_settled(const struct membership *membership);

/* `rollcall run` */

/* `on_change` may be NULL. It is called whenever membership_reply() may give something new. */
Welcome *membership_attach(struct membership *membership, const Attach *greeting,
                           void (*on_change)(void *), void *context, struct arena *arena,
                           struct error *err);
void membership_detach(struct membership *membership);

/* It may change the report. */
bool membership_take_report(struct membership *membership, Report *report, struct error *err);

/* It lasts until the next call. Who is awaited takes long to say, and so is added apart. */
ReportReply *membership_reply(struct membership *membership, struct arena *arena);
void membership_add_waiting_for(const struct membership *membership, ReportReply *reply);

/* The two protocols that we serve */

bool membership_serve_check_in(struct membership *membership, struct http_request *request,
                               struct error *err);
bool membership_serve_attach(struct membership *membership, struct http_request *request,
                             struct error *err);

/* Answers GET /v1/roster/hello. */
bool membership_serve_hello(struct membership *membership, struct http_request *request,
                            struct error *err);
