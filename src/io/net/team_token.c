#include "io/net/team_token.h"

#include "base/limits.h"
#include "io/net/proof.h"
#include "io/net/token.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

bool team_token_write(struct buf *out, const char *main_token, const char *namespace,
                      struct error *err)
{
    size_t length = namespace ? strspn(namespace, NAME_CHARACTERS) : 0;
    if (!length || length > MAX_ID_BYTES || namespace[length])
        return fail(
            err, ERR_MALFORMED,
            "--namespace: expected a name of letters, digits, dots, hyphens and underscores");
    buf_printf(out, "%s.%s", namespace, proof_of_team(main_token, namespace).hex);
    return true;
}

const char *team_token_namespace(const char *offered, const char *main_token, struct arena *arena)
{
    const char *dot = strrchr(offered, '.');
    if (!dot || dot == offered || dot - offered > MAX_ID_BYTES)
        return NULL;
    const char *namespace = arena_printf(arena, "%.*s", (int)(dot - offered), offered);
    return token_matches(proof_of_team(main_token, namespace).hex, dot + 1) ? namespace : NULL;
}
