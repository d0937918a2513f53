#include "credentials.h"

#include "io/http/cors.h"

static bool check_apart(const struct token *a, const struct token *b, struct error *err)
{
    return !a->value || !text_equal(a->value, b->value) ||
           fail(err, ERR_MALFORMED, "%s and %s: expected two different tokens", a->flag, b->flag);
}

static bool add_origins(struct text_list *origins, const char *text, struct arena *arena,
                        struct error *err)
{
    for (char *rest = arena_strdup(arena, text), *word; (word = strsep(&rest, ", "));) {
        if (!*word && *text)
            continue;
        const char *origin = cors_parse_origin(word, arena, err);
        if (!origin)
            return fail_within(err, "--allow-origin: ");
        text_list_add(origins, origin, arena);
    }
    return true;
}

bool credentials_read_origins(const struct config *config, struct text_list *origins,
                              struct arena *arena, struct error *err)
{
    for (size_t i = 0; i < config->origins.count; i++)
        if (!add_origins(origins, config->origins.items[i], arena, err))
            return false;
    return true;
}

bool credentials_init(struct credentials *credentials, const struct config *config,
                      struct error *err)
{
    *credentials = (struct credentials){0};
    struct token *token = &credentials->token, *read = &credentials->read_token,
                 *push = &credentials->push_token;
    if (!token_init(token, "--token", config->token, config->token_file, err) ||
        !token_init(read, "--read-token", config->read_token, config->read_token_file, err) ||
        !token_init(push, "--push-token", config->push_token, config->push_token_file, err) ||
        !check_apart(token, read, err) || !check_apart(token, push, err) ||
        !check_apart(read, push, err))
        return false;
    credentials->policy = (struct access_policy){.token = token,
                                                 .read_token = read,
                                                 .push_token = push,
                                                 .trusts_loopback = config->trust_loopback,
                                                 .is_embedded = config->membership.is_embedded,
                                                 .allows_public_read = config->public_read};
    return credentials_read_origins(config, &credentials->policy.origins, &credentials->arena, err);
}

void credentials_free(struct credentials *credentials)
{
    token_free(&credentials->token);
    token_free(&credentials->read_token);
    token_free(&credentials->push_token);
    arena_free(&credentials->arena);
}
