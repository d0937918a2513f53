#include <stdlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json_in.h"
#include "base/limits.h"
#include "base/log.h"
#include "internal.h"
#include "net/socket.h"
#include "state/render.h"
#include "state/supervision.h"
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

static void restore_posted_env(struct service *service)
{
    const char *note = state_dir_note(service->state_dir, POSTED_ENV_NOTE);
    if (!note)
        return;
    struct error err;
    json_auto_t *env = environment_parse(note, strlen(note), &err);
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
        restore_posted_env(service);
        check_leases(service);
    }
    if (config->follow)
        service->follower = follower_new(service->loop, config->follow, &service->store,
                                         state_dir_note(service->state_dir, FOLLOW_NOTE));
    return true;
}

static bool write_last_snapshot(const struct service *service)
{
    const char *path = service->config->snapshot_on_exit;
    if (!path)
        return true;
    AUTO_BUF struct buf snapshot = {0};
    render_snapshot_proto(&snapshot, &service->store, clock_wall());
    struct error err;
    if (file_replace(path, snapshot.data, snapshot.size, 0600, &err))
        return true;
    log_error("--snapshot-on-exit: %s", err.detail);
    return false;
}

static bool parse_listen(const char *text, struct endpoint *at, struct error *err)
{
    *at = (struct endpoint){"127.0.0.1", DEFAULT_PORT};
    if (text && !endpoint_parse(text, at, err))
        return fail_within(err, "--listen: ");
    bool is_address = !*at->host || strchr(at->host, ':') || host_is_loopback(at->host) ||
                      !at->host[strspn(at->host, "0123456789.")];
    return (at->port >= 0 && is_address) ||
           fail(err, ERR_MALFORMED, "--listen: expected ADDRESS:PORT or :PORT, got \"%s\"", text);
}

static bool check_dns_server(const char *text, struct error *err)
{
    struct endpoint at;
    union socket_address address;
    return !text ||
           (endpoint_parse(text, &at, err) && socket_address_parse(at.host, 0, &address)) ||
           fail(err, ERR_MALFORMED, "--dns-server: expected IP[:PORT], got \"%s\"", text);
}

static bool start_server(struct service *service, const struct endpoint *at, struct error *err)
{
    const struct config *config = service->config;
    /* An export is never larger than the state that it holds, but for its few opening fields. */
    size_t largest_export = (size_t)config->max_state + KIB;
    struct http_config http = {
        .listen = *at,
        .access = {&service->token, config->trust_loopback, config->public_read},
        .routes = service_routes,
        .route_count = service_route_count,
        .max_import_bytes = largest_export > MAX_BODY_BYTES ? largest_export : MAX_BODY_BYTES,
        .context = service,
    };
    service->server = http_server_start(service->loop, &http, err);
    if (!service->server)
        return false;

    AUTO_BUF struct buf where = {0};
    buf_add_endpoint(&where, at->host, http_server_port(service->server));
    log_info("version " ROLLCALL_VERSION " listening on %s", buf_text(&where));
    if (!host_is_loopback(at->host) && !token_current(&service->token))
        log_warn("there is no --token, so callers on other hosts get only the probes%s",
                 config->public_read ? " and what --public-read opens" : "");
    if (!service->identity.task)
        log_warn("the task is not known: %s", service->identity.problem.detail);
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

    struct endpoint at;
    if (parse_listen(config->listen, &at, err) && check_dns_server(config->dns_server, err) &&
        identity_init(&service->identity, config, err) &&
        token_init(&service->token, config->token, config->token_file, err) &&
        open_storage(service, err) && start_server(service, &at, err))
        return service;
    service_free(service);
    return NULL;
}

void service_stop(struct service *service, void (*done)(void *), void *context)
{
    service->is_stopping = true;
    done(context);
}

bool service_free(struct service *service)
{
    if (service->follower)
        follower_finish(service->follower);
    service->follower = NULL;
    bool has_served = service->server;
    if (has_served)
        http_server_stop(service->server);
    service->server = NULL;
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
