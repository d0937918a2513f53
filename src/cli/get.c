#include <stdlib.h>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/log.h"
#include "cli.h"

#define PATIENCE (30 * SECOND)

int get_main(struct options *options)
{
    const char *given = options->operands.items[0];
    AUTO_BUF struct buf path = {0};
    buf_puts(&path, *given == '/' ? "" : "/");
    percent_encode(&path, given, "/?&=%+,:");
    /* A wait has a time limit of its own. */
    bool is_wait = strstr(buf_text(&path), "v1/wait");

    struct remote remote;
    struct error err;
    int status = EXIT_FAILURE;
    if (!remote_open(&remote, remote_config_of(options), &err))
        status = exit_with(&err);
    else if (remote_call(&remote, (struct client_request){.path = buf_text(&path),
                                                          .timeout = is_wait ? 0 : PATIENCE}))
        status = print_and_exit(&remote.body);
    else
        print_error("%s", remote.reason);
    remote_close(&remote);
    return status;
}
