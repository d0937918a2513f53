/*
 * ETags, ?wait= and cached answers, for every route that has a version. An answer is reused only
 * for the same target, the same version, and the same variant, which includes the caller's access.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/limits.h"
#include "base/text.h"
#include "internal.h"

#define LONGEST_POLL (10 * MINUTE)

enum { VARIANT_TRUSTED = 1, VARIANT_PROTOBUF = 2, VARIANT_ORIGIN = 4, CACHE_BYTES = 32 * MIB };

static void drop_responses(struct cached_answer *entry)
{
    if (entry->full)
        MHD_destroy_response(entry->full);
    if (entry->not_modified)
        MHD_destroy_response(entry->not_modified);
    entry->full = entry->not_modified = NULL;
}

static void drop_entry(struct cached_answer *entry)
{
    drop_responses(entry);
    free(entry->resource);
    *entry = (struct cached_answer){0};
}

static struct cached_answer *find_or_add(struct http_server *server,
                                         const struct http_request *request)
{
    AUTO_FREE char *scoped =
        request->team ? xasprintf("%s %s", request->team, request->target.resource) : NULL;
    const char *resource = scoped ? scoped : request->target.resource;
    unsigned variant = (request->is_trusted ? VARIANT_TRUSTED : 0) |
                       (http_accepts_protobuf(request) ? VARIANT_PROTOBUF : 0) |
                       request->connection->exchange.origin_number * VARIANT_ORIGIN;
    uint64_t key = text_hash(resource, strlen(resource)) + variant;
    struct cached_answer *oldest = server->cache;
    for (struct cached_answer *entry = server->cache; entry < server->cache + CACHED_ANSWERS;
         entry++) {
        if (entry->key == key && entry->variant == variant && text_equal(entry->resource, resource))
            return entry;
        if (entry->last_used < oldest->last_used)
            oldest = entry;
    }
    drop_entry(oldest);
    *oldest = (struct cached_answer){.key = key, .variant = variant, .resource = xstrdup(resource)};
    return oldest;
}

static void format_etag(char etag[ETAG_BYTES], const struct http_server *server, uint64_t key,
                        uint64_t version)
{
    snprintf(etag, ETAG_BYTES, "\"%" PRIx64 "-%" PRIu64 "\"", server->boot_id ^ key, version);
}

static void set_version(struct cached_answer *entry, uint64_t version,
                        const struct http_server *server)
{
    if (entry->version == version)
        return;
    drop_responses(entry);
    entry->version = version;
    format_etag(entry->etag, server, entry->key, version);
}

static struct cached_answer *entry_for(struct http_server *server,
                                       const struct http_request *request, uint64_t version)
{
    struct cached_answer *entry = find_or_add(server, request);
    set_version(entry, version, server);
    entry->last_used = ++server->cache_uses;
    entry->is_recent = true;
    return entry;
}

/* Takes a list, a weak tag, and a tag whose quotes a shell has eaten. */
static bool caller_has(const char *header, const char *etag)
{
    for (size_t length; header && *(header += strspn(header, "W/\", \t")); header += length) {
        length = strcspn(header, "\", \t");
        if (*header == '*' || (length == strlen(etag) - 2 && !memcmp(header, etag + 1, length)))
            return true;
    }
    return false;
}

static bool has_changed(struct http_request *request)
{
    return request->route->version(request) != request->connection->exchange.held_version;
}

static struct MHD_Response *keep_reply(struct http_request *request, const char *etag)
{
    http_add_header(request, "ETag", etag);
    request->connection->exchange.response_is_cached = true;
    return request->connection->exchange.response;
}

static bool reuse(struct exchange *exchange, unsigned status, struct MHD_Response *response,
                  size_t size)
{
    reply_discard(exchange);
    exchange->response = response;
    exchange->response_is_cached = true;
    exchange->status = status;
    exchange->response_size = size;
    return true;
}

/* The handler may hold the request, or sweep the cache, so the entry is found anew after it. */
static bool make_answer(struct http_request *request, uint64_t version, struct error *err)
{
    struct exchange *exchange = &request->connection->exchange;
    struct http_server *server = request->connection->server;
    for (size_t i = 0; i < CACHED_ANSWERS && server->answer_bytes > CACHE_BYTES; i++)
        drop_responses(&server->cache[i]);
    if (!request->route->handle(request, err))
        return false;
    if (exchange->queue)
        return true;
    struct cached_answer *entry = entry_for(server, request, version);
    if (request->answer_version && request->answer_version != version) {
        char etag[ETAG_BYTES];
        format_etag(etag, server, entry->key, request->answer_version);
        http_add_header(request, "ETag", etag);
    } else {
        entry->full = keep_reply(request, entry->etag);
        entry->size = exchange->response_size;
    }
    return true;
}

bool cache_answer(struct http_request *request, struct error *err)
{
    struct exchange *exchange = &request->connection->exchange;
    struct http_server *server = request->connection->server;
    uint64_t wait = 0;
    if (!http_query_duration(request, "wait", &wait, err))
        return false;
    uint64_t version = request->route->version(request);
    if (!version)
        return request->route->handle(request, err);

    struct cached_answer *entry = entry_for(server, request, version);

    /* An ETag is only ever given out with an answer, but `*` needs to know that there is one. */
    const char *known = http_header(request, "If-None-Match");
    if (known && strchr(known, '*') && !entry->full) {
        if (!make_answer(request, version, err))
            return false;
        if (exchange->queue)
            return true;
        entry = entry_for(server, request, version);
    }
    if (caller_has(known, entry->etag)) {
        exchange->held_version = version;
        if (wait && !request->hold_expired && request->route->level != ACCESS_OPEN)
            return http_hold(request, &server->polls, wait < LONGEST_POLL ? wait : LONGEST_POLL,
                             has_changed, err);
        if (!entry->not_modified) {
            http_reply_static(request, NULL, "", 0);
            entry->not_modified = keep_reply(request, entry->etag);
        }
        return reuse(exchange, MHD_HTTP_NOT_MODIFIED, entry->not_modified, 0);
    }

    return entry->full ? reuse(exchange, MHD_HTTP_OK, entry->full, entry->size)
                       : make_answer(request, version, err);
}

bool cache_sweep(struct http_server *server, bool drop_all)
{
    size_t bytes_left = 0;
    for (struct cached_answer *entry = server->cache; entry < server->cache + CACHED_ANSWERS;
         entry++) {
        if (drop_all || !entry->is_recent)
            drop_entry(entry);
        entry->is_recent = false;
        bytes_left += entry->full ? entry->size : 0;
    }
    return bytes_left > 256 * KIB;
}
