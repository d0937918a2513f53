#include <stdlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json_in.h"
#include "base/log.h"
#include "base/text.h"
#include "membership.h"
#include "net/socket.h"
#include "runs/lease.h"
#include "runs/render.h"
#include "task/environment.h"

json_t *body_object(const struct http_request *request, struct error *err)
{
    if (!request->body.size)
        return must(json_object());
    json_t *body = json_in_parse(request->body.data, request->body.size, err);
    if (!body)
        error_prefix(err, "body: ");
    if (!body || json_is_object(body))
        return body;
    json_in_mismatch("body", "a JSON object", body, err);
    json_decref(body);
    return NULL;
}

static void check_leases_by(struct service *service, uint64_t due)
{
    uint64_t now = clock_steady();
    if (due)
        timer_start_by(&service->lease_check, due > now ? due - now : 0);
}

static void check_leases(void *context)
{
    struct service *service = context;
    check_leases_by(service, leases_expire(&service->store, clock_steady(), clock_wall()));
}

void service_renew_lease(struct service *service, struct run *run)
{
    check_leases_by(service, lease_renew(run, clock_steady()));
}

static void review_waits(void *context)
{
    struct service *service = context;
    hold_queue_review(&service->waits);
}

static void on_state_change(void *context)
{
    struct service *service = context;
    if (service->server)
        http_server_review_polls(service->server);
    review_waits(service);
}

static void on_disk_recovery(void *context)
{
    struct service *service = context;
    timer_start(&service->lease_check, 0);
    review_waits(service);
}

/* A persistent volume outlives its pod, and what one pod reported is not true of the next. */
static void forget_other_pod(struct service *service)
{
    const char *uid = identity_variable(&service->identity, "POD_UID");
    const char *last_uid = state_dir_metadata(service->state_dir, POD_KEY);
    if (!uid || text_equal(uid, last_uid))
        return;
    if (last_uid) {
        store_set_metadata(&service->store, POSTED_ENV_KEY, NULL);
        store_set_metadata(&service->store, OUTCOME_KEY, NULL);
        store_set_metadata(&service->store, ROSTER_KEY, NULL);
    }
    store_set_metadata(&service->store, POD_KEY, uid);
    struct error ignored; /* the directory logs its own trouble */
    store_commit(&service->store, QUOTA_RESERVE, &ignored);
}

static void restore_posted_env(struct service *service)
{
    const char *metadata = state_dir_metadata(service->state_dir, POSTED_ENV_KEY);
    if (!metadata)
        return;
    struct error err;
    json_auto_t *env = environment_parse(metadata, strlen(metadata), &err);
    struct task *task = env ? identity_try(&service->identity, env, &err) : NULL;
    if (task)
        identity_adopt(&service->identity, env, task);
    else
        log_warn("the environment that was posted before no longer fits: %s", err.detail);
}

static bool open_storage(struct service *service, struct error *err)
{
    const struct config *config = service->config;
    if (config->state_dir) {
        service->state_dir = state_dir_open(service->loop, config->state_dir, &service->store,
                                            on_disk_recovery, service, err);
        if (!service->state_dir)
            return false;
        forget_other_pod(service);
        if (!config->is_embedded)
            restore_posted_env(service);
        check_leases(service);
    }
    if (config->follow)
        service->follower = follower_new(service->loop, config->follow, &service->store,
                                         state_dir_metadata(service->state_dir, FOLLOW_KEY));
    return true;
}

static bool write_last_snapshot(const struct service *service)
{
    const char *path = service->config->snapshot_on_exit;
    if (!path || !service->has_files)
        return true;
    AUTO_BUF struct buf snapshot = {0};
    render_snapshot_proto(&snapshot, &service->store, clock_wall());
    struct error err;
    if (state_dir_check_loaded(service->state_dir, &err) &&
        file_replace(path, snapshot.data, snapshot.size, 0600, &err))
        return true;
    log_error("--snapshot-on-exit: %s", err.detail);
    return false;
}

static bool check_dns_server(const char *text, struct error *err)
{
    struct endpoint at;
    union socket_address address;
    return !text ||
           (endpoint_parse(text, &at, err) && socket_address_parse(at.host, 0, &address)) ||
           fail(err, ERR_MALFORMED, "--dns-server: expected IP[:PORT], got \"%s\"", text);
}

static bool start(struct service *service, struct error *err)
{
    const struct config *config = service->config;
    if (!listen_flag_parse(config->listen, &service->listen, err) ||
        !check_dns_server(config->dns_server, err) || !chief_flag_check(config->chief, err) ||
        !identity_init(&service->identity, config, err) ||
        !token_init(&service->token, config->token, config->token_file, err))
        return false;
    /* Every rank's `run` is given the same flags, and the files that they name are the chief's. */
    service->has_files = !config->is_embedded || listen_as_embedded(service);
    if ((service->has_files && !open_storage(service, err)) || !listen_start(service, err))
        return false;
    if (!service->identity.task)
        log_warn("the task is not known: %s", service->identity.problem.detail);
    service->membership = membership_new(service);
    membership_refresh(service->membership);
    return true;
}

struct service *service_start(struct event_base *loop, const struct config *config,
                              struct error *err)
{
    struct service *service = xcalloc(1, sizeof *service);
    service->loop = loop;
    service->config = config;
    service->started_ns = clock_wall();
    store_init(&service->store, (size_t)config->max_runs, (size_t)config->max_state);
    service->store.on_change = on_state_change;
    service->store.on_change_context = service;
    service->resolver = resolver_new(loop, config->dns_server);
    service->prober = prober_new(service->resolver, review_waits, service);
    hold_queue_init(&service->waits, loop);
    timer_init(&service->wait_report, loop, report_waits, service);
    timer_init(&service->lease_check, loop, check_leases, service);

    if (start(service, err))
        return service;
    service_free(service);
    return NULL;
}

void service_stop(struct service *service, void (*done)(void *), void *context)
{
    membership_stop(service->membership, done, context);
}

void service_describe_failure(const struct service *service, struct buf *out)
{
    membership_describe_failure(service->membership, out);
}

bool service_free(struct service *service)
{
    if (service->follower)
        follower_finish(service->follower);
    service->follower = NULL;
    bool has_served = service->server;
    if (has_served) {
        membership_conclude(service->membership);
        http_server_stop(service->server);
        service->server = NULL;
        membership_free(service->membership);
    }
    bool succeeded = !has_served || write_last_snapshot(service);
    state_dir_close(service->state_dir);
    timer_free(&service->lease_check);
    timer_free(&service->wait_report);
    hold_queue_free(&service->waits);
    prober_free(service->prober);
    resolver_free(service->resolver);
    store_free(&service->store);
    token_free(&service->token);
    identity_free(&service->identity);
    free(service);
    return succeeded;
}
