/* The server's end of io/net/proof.h. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/random.h"
#include "internal.h"

/* Only holders of the token add to them. Past this many, all callers must greet us again. */
enum { MOST_SESSIONS = 200000 };

void proofs_forget(struct http_server *server)
{
    free(server->sessions.slots);
    server->sessions = (struct table){0};
    random_hex(server->challenge, sizeof server->challenge);
}

const char *http_challenge(const struct http_request *request)
{
    return request->connection->server->challenge;
}

/* The header is SESSION.COUNT PROOF. Each count is good once, and only while it is the highest. */
bool proofs_accept(struct http_server *server, const char *header, struct error *err)
{
    const char *token = token_current(server->config.access.token);
    AUTO_FREE char *copy = xstrdup(header);
    char *proof = copy, *serial = strsep(&proof, " ");
    if (token && proof &&
        token_matches(proof_of_request(token, server->challenge, serial).hex, proof)) {
        uint64_t session = strtoull(serial, &serial, 10),
                 count = strtoull(serial + !!*serial, NULL, 10);
        if (count > (uintptr_t)table_get(&server->sessions, 0, session)) {
            /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            table_put(&server->sessions, 0, session, (void *)(uintptr_t)count);
            if (server->sessions.count > MOST_SESSIONS)
                proofs_forget(server);
            return true;
        }
    }
    *err = (struct error){ERR_UNAUTHORIZED, CODE_STALE_PROOF,
                          "the proof is wrong, or has been used, or is for an earlier chief"};
    return false;
}
