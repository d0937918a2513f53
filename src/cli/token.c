#include "cli.h"
#include "io/net/team_token.h"

int token_main(struct options *options)
{
    const struct config *config = &options->config;
    AUTO_BUF struct buf out = {0};
    struct token main_token;
    struct error err;
    if (!token_init(&main_token, "--token", config->token, config->token_file, &err))
        return exit_with(&err);
    bool succeeded =
        main_token.value
            ? team_token_write(&out, main_token.value, config->identity.overrides.namespace, &err)
            : fail(&err, ERR_MALFORMED,
                   "expected the collector's main token, in --token-file or ROLLCALL_TOKEN");
    token_free(&main_token);
    buf_putc(&out, '\n');
    return succeeded ? print_and_exit(&out) : exit_with(&err);
}
