/* task, addresses and env: what the routes would answer, from this process's own environment. */
#include <stdlib.h>

#include "base/log.h"
#include "cli.h"
#include "task/identity/answers.h"

enum document { TASK, ADDRESSES, ENV };

static bool answer(const struct identity *identity, struct options *options, enum document document,
                   struct buf *out, struct error *err)
{
    const char *operand = options->operands.count ? options->operands.items[0] : "";
    if (document == ENV)
        return identity_answer_env(identity, operand, options->format, out, err);
    struct target target;
    const char *path = arena_printf(&options->arena, "/v1/%s/%s",
                                    document == TASK ? "task" : "addresses", operand);
    return target_parse(path, &options->arena, &target, err) &&
           target_check_query(&target, document == TASK ? "" : POOL_QUERY, err) &&
           (document == TASK ? identity_answer_task : identity_answer_addresses)(identity, &target,
                                                                                 out, err);
}

static int print(struct options *options, enum document document)
{
    struct error err;
    AUTO_BUF struct buf out = {0};
    int status = EXIT_FAILURE;
    struct identity *identity = identity_new(&options->config.identity, &err);
    if (!identity)
        status = exit_with(&err);
    else if (answer(identity, options, document, &out, &err))
        status = print_and_exit(&out);
    else
        print_error("%s", err.detail);
    identity_free(identity);
    return status;
}

int task_main(struct options *options)
{
    return print(options, TASK);
}

int addresses_main(struct options *options)
{
    return print(options, ADDRESSES);
}

int env_main(struct options *options)
{
    return print(options, ENV);
}
