/* What the service's files share. */
#pragma once

#include "http/server.h"
#include "net/probe.h"
#include "runs/store.h"
#include "service/identity.h"
#include "service/service.h"
#include "storage/follow.h"
#include "storage/state_dir.h"

/* What the state directory keeps beside the runs. */
#define POD_KEY "pod"
#define POSTED_ENV_KEY "environment"
#define OUTCOME_KEY "outcome"
#define ROSTER_KEY "roster"

#define NO_RECORD_HINT                                                                             \
    ". A pod that is not ready has a name only if its headless Service sets "                      \
    "publishNotReadyAddresses"

struct service {
    struct event_base *loop;
    const struct config *config;
    struct identity identity;
    struct token token;
    struct store store;
    struct state_dir *state_dir; /* NULL without --state-dir */
    struct follower *follower;   /* NULL without --follow */
    struct resolver *resolver;
    struct prober *prober;
    struct http_server *server;
    struct endpoint listen;
    int shared_port; /* ours, if every member can be taken to have the same; else 0 */
    struct membership *membership;

    struct hold_queue waits;
    struct timer wait_report, lease_check;

    uint64_t started_ns;
    uint64_t skipped_fields;
    bool has_files; /* it uses --state-dir, --follow and --snapshot-on-exit */
};

static inline struct service *service_of(const struct http_request *request)
{
    return request->context;
}

/* service.c */

/* The body as a JSON object; no body counts as {}. */
json_t *body_object(const struct http_request *request, struct error *err);

/* A write to this run was accepted: its lease starts again. */
void service_renew_lease(struct service *service, struct run *run);

/* listen.c */
bool listen_flag_parse(const char *text, struct endpoint *at, struct error *err);
/* Chooses the address of a sidecar within `run`. Returns false for all but the chief. */
bool listen_as_embedded(struct service *service);
bool listen_start(struct service *service, struct error *err);

/* handle_roster.c and desk.c */
http_handler get_roster, post_check_in, post_exit, post_attach, post_task_progress;
uint64_t roster_version(struct http_request *request);
/* Whether progress for the requested run goes by way of the roster. */
bool is_jobs_own_run(const struct http_request *request);

/* handle_task.c */
/* Detects again with the training container's environment, whose work thereby begins. */
bool service_take_env(struct service *service, const char *text, size_t size, bool must_be_stored,
                      struct error *err);
http_handler get_task, post_task, get_env, get_addresses;
uint64_t identity_version(struct http_request *request);

/* handle_probes.c */
http_handler get_live, get_ready, get_wait;
uint64_t fixed_version(struct http_request *request);
uint64_t ready_version(struct http_request *request);
void report_waits(void *context);

/* handle_reads.c */
http_handler get_runs, get_run, get_attempt, get_history, get_progress;
uint64_t store_version(struct http_request *request);
uint64_t run_version(struct http_request *request);
uint64_t attempt_version(struct http_request *request);
uint64_t history_version(struct http_request *request);
uint64_t progress_version(struct http_request *request);

/* Fails rather than show a store that --state-dir has not filled yet. */
const struct store *whole_store(const struct http_request *request, struct error *err);

/* Under /v1/runs/{id}/attempts/{attempt_id}. */
enum { RUN_ID_SEGMENT = 2, ATTEMPT_ID_SEGMENT = 4 };
struct run *requested_run(const struct http_request *request, struct error *err);
struct part *requested_attempt(const struct http_request *request, struct error *err);

enum format { FORMAT_JSON, FORMAT_PROTO, FORMAT_EXPORT };
/* Leaves *format alone if the request asks for none. */
bool requested_format(const struct http_request *request, enum format *format, struct error *err);

/* handle_writes.c */
http_handler post_run, put_run, delete_run, post_run_status, post_progress;
http_handler post_attempt, put_attempt, post_attempt_status;

/* handle_snapshot.c */
http_handler get_snapshot, post_snapshot, get_ray_runs;
uint64_t records_version(struct http_request *request);
uint64_t snapshot_version(struct http_request *request);

/* metrics.c */
http_handler get_metrics;

/* assets.c */
http_handler get_openapi, get_page;
