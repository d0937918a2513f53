/* One limit on the memory of all bodies and answers that are under way. */
#include "internal.h"

/* Beyond room for one import, or for one answer as large as all state. */
enum { SPARE_TRANSFER_BYTES = 32 * MIB };

static size_t budget_of(const struct http_server *server)
{
    return server->config.max_import_bytes + SPARE_TRANSFER_BYTES;
}

bool budget_has_room(const struct http_server *server, size_t bytes, struct error *err)
{
    return server->reserved_bytes + server->answer_bytes + bytes <= budget_of(server) ||
           fail(err, ERR_UNAVAILABLE,
                "uploads and answers under way have reached the limit of %zu bytes",
                budget_of(server));
}

bool http_reserve(struct http_server *server, size_t bytes, struct error *err)
{
    if (!budget_has_room(server, bytes, err))
        cache_sweep(server, true);
    if (!budget_has_room(server, bytes, err))
        return false;
    server->reserved_bytes += bytes;
    return true;
}

void http_unreserve(struct http_server *server, size_t bytes)
{
    server->reserved_bytes -= bytes;
    server_note_churn(server, bytes);
}
