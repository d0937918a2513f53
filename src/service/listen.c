/* Where the sidecar listens. */
#include <stdio.h>

#include "base/limits.h"
#include "base/log.h"
#include "membership.h"

bool listen_flag_parse(const char *text, struct endpoint *at, struct error *err)
{
    *at = (struct endpoint){"127.0.0.1", DEFAULT_PORT};
    if (text && !endpoint_parse(text, at, err))
        return fail_within(err, "--listen: ");
    bool is_address = !*at->host || strchr(at->host, ':') || host_is_loopback(at->host) ||
                      !at->host[strspn(at->host, "0123456789.")];
    return (at->port >= 0 && is_address) ||
           fail(err, ERR_MALFORMED, "--listen: expected ADDRESS:PORT or :PORT, got \"%s\"", text);
}

/* Several `run`s may share a host, so only a chief that others must find takes a known port. */
bool listen_as_embedded(struct service *service)
{
    const struct config *config = service->config;
    struct seat seat;
    struct error ignored;
    bool has_seat =
        seat_find(&seat, &service->identity, config->listen ? service->listen.port : 0, &ignored);
    if (config->listen)
        return !has_seat || !seat.rank;

    bool has_token = token_current(&service->token);
    service->listen.port = 0;
    if (has_seat && !seat.rank && seat.expected > 1 && (has_token || !seat_is_remote(&seat))) {
        service->listen.port = seat.chief.port;
        snprintf(service->listen.host, sizeof service->listen.host, "%s",
                 has_token ? "" : seat.chief.host);
    }
    return !has_seat || !seat.rank;
}

bool listen_start(struct service *service, struct error *err)
{
    const struct config *config = service->config;
    /* An export is never larger than the state that it holds, but for its few opening fields. */
    size_t largest_export = (size_t)config->max_state + KIB;
    struct http_config http = {
        .listen = service->listen,
        .access = {&service->token, config->trust_loopback, config->public_read},
        .routes = service_routes,
        .route_count = service_route_count,
        .max_import_bytes = largest_export > MAX_BODY_BYTES ? largest_export : MAX_BODY_BYTES,
        .context = service,
    };
    service->server = http_server_start(service->loop, &http, err);
    if (!service->server)
        return false;
    service->shared_port = config->is_embedded && !config->listen ? 0 : service->listen.port;
    service->listen.port = http_server_port(service->server);

    AUTO_BUF struct buf where = {0};
    buf_add_endpoint(&where, service->listen.host, service->listen.port);
    log_info("version " ROLLCALL_VERSION " listening on %s", buf_text(&where));
    if (!host_is_loopback(service->listen.host) && !token_current(&service->token))
        log_warn("there is no --token, so callers on other hosts get only the probes%s",
                 config->public_read ? " and what --public-read opens" : "");
    return true;
}

const char *service_url(const struct service *service, struct arena *arena)
{
    const char *host = service->listen.host;
    bool is_everywhere = !*host || strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0;
    AUTO_BUF struct buf url = {0};
    buf_puts(&url, "http://");
    buf_add_endpoint(&url, is_everywhere ? "127.0.0.1" : host, service->listen.port);
    return arena_strdup(arena, buf_text(&url));
}
