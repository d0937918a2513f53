#include "listen.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"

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
bool listen_as_embedded(struct endpoint *at, const struct config *config,
                        const struct identity *identity, bool has_token)
{
    struct placement placement;
    struct error ignored;
    bool is_placed = membership_find_placement(&placement, identity, config->membership.chief,
                                               config->listen ? at->port : 0, &ignored);
    if (!config->listen)
        at->port = 0;
    if (!config->listen && is_placed && !placement.rank && placement.expected > 1 &&
        (has_token || !placement_is_remote(&placement))) {
        at->port = placement.chief.port;
        snprintf(at->host, sizeof at->host, "%s", has_token ? "" : placement.chief.host);
    }
    if (!config->listen && is_placed && placement.expected == 1 && has_token &&
        getenv("SLURM_JOB_ID"))
        *at->host = '\0';
    bool is_chief = !is_placed || !placement.rank;
    placement_free(&placement);
    return is_chief;
}

void listen_announce(const struct endpoint *at, const struct config *config, bool has_token)
{
    AUTO_BUF struct buf where = {0};
    buf_add_endpoint(&where, at->host, at->port);
    log_info("version " ROLLCALL_VERSION " listening on %s", buf_text(&where));
    if (!host_is_loopback(at->host) && !has_token)
        log_warn("there is no --token, so callers on other hosts get only the probes%s",
                 config->public_read ? " and what --public-read opens" : "");
}
