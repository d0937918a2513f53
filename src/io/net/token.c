#include "io/net/token.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

enum { MAX_TOKEN_BYTES = 4096 };

/* No message here may quote the text. */
static bool take(struct token *token, const char *text, size_t size, struct error *err)
{
    text_skip_bom(&text, &size);
    if (memchr(text, '\0', size))
        return fail(err, ERR_MALFORMED,
                    "expected a token in UTF-8, but it holds a NUL, as UTF-16 does");
    AUTO_FREE char *copy = xstrndup(text, size);
    const char *value = text_trim(copy);
    if (!*value || strlen(value) > MAX_TOKEN_BYTES)
        return fail(err, ERR_MALFORMED, "expected a token of 1 to %d bytes", MAX_TOKEN_BYTES);
    for (const char *c = value; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7F)
            return fail(err, ERR_MALFORMED, "expected a token on one line, fit for a header");
    replace_text(&token->value, value);
    return true;
}

static bool read_file(struct token *token, struct error *err)
{
    AUTO_BUF struct buf contents = {0};
    return file_read(token->path, 2 * MAX_TOKEN_BYTES, &contents, err) &&
           take(token, buf_text(&contents), contents.size, err);
}

bool token_init(struct token *token, const char *flag, const char *value, const char *path,
                struct error *err)
{
    *token = (struct token){.flag = flag, .path = path};
    if (value && path)
        return fail(err, ERR_MALFORMED, "%s and %s-file: expected only one of them", flag, flag);
    if (value)
        return take(token, value, strlen(value), err) || fail_within(err, "%s: ", flag);
    if (!path)
        return true;
    stat(path, &token->read_from);
    if (read_file(token, err))
        return true;
    err->kind = ERR_MALFORMED;
    err->code = CODE_NO_TOKEN_FILE;
    return fail_within(err, "%s-file: ", flag);
}

void token_free(struct token *token)
{
    free(token->value);
}

const char *token_current(struct token *token)
{
    struct stat now;
    const struct stat *then = &token->read_from;
    if (!token->path || stat(token->path, &now) || !S_ISREG(now.st_mode) ||
        (now.st_ino == then->st_ino && now.st_size == then->st_size &&
         now.st_ctim.tv_sec == then->st_ctim.tv_sec &&
         now.st_ctim.tv_nsec == then->st_ctim.tv_nsec))
        return token->value;

    token->read_from = now;
    struct error err;
    if (read_file(token, &err))
        log_info("read the token again from %s", token->path);
    else
        log_warn("keeping the last token: %s-file: %s", token->flag, err.detail);
    return token->value;
}

bool token_matches(const char *expected, const char *offered)
{
    size_t expected_length = strlen(expected), offered_length = strlen(offered);
    volatile size_t difference = expected_length ^ offered_length;
    for (size_t i = 0; i < offered_length; i++)
        difference |= (unsigned char)(offered[i] ^ expected[i % expected_length]);
    return difference == 0;
}
