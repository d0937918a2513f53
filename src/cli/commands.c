/* The table of commands, and what they all share. */
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "cli.h"

#define SIDECAR (FOR_SERVER | FOR_MEMBER | FOR_TASK | FOR_ADDRESSES | FOR_TOKEN)
#define REMOTE (FOR_CLIENT | FOR_TOKEN)

const struct command command_table[] = {
    {"serve", "", 0, 0, SIDECAR, serve_main, "Run the sidecar"},
    {"run", "-- CMD...", 1, SIZE_MAX, SIDECAR | FOR_CLIENT | FOR_RUN, run_main,
     "Run CMD, watch it together with the job's other ranks, and report how it ended"},
    {"check", "", 0, 0, FOR_MEMBER | FOR_TASK | FOR_TOKEN | FOR_CHECK, check_main,
     "Under the launcher: compare the nodes' set-ups, and try the links between them"},
    {"task", "[FIELD]", 0, 1, FOR_TASK, task_main, "Print who this process is, with no server"},
    {"addresses", "[FIELD]", 0, 1, FOR_ADDRESSES, addresses_main,
     "Print where the parts of a Miles run are, with no server"},
    {"env", "TARGET", 1, 1, FOR_TASK | FOR_ENV, env_main,
     "Print the variables for torchrun, torch, jax or tensorflow, with no server"},
    {"get", "PATH", 1, 1, REMOTE, get_main, "Print the sidecar's answer to a GET"},
    {"wait", "CONDITION...", 1, SIZE_MAX, REMOTE | FOR_WAIT, wait_main,
     "Wait for conditions, such as roster, coordinator, readers or object_store"},
    {"status", "[RUN]", 0, 1, REMOTE | FOR_STATUS | FOR_FILTERS, status_main,
     "Show your jobs, or one of them; or a sidecar's task, roster and runs; or a collector's"},
    {"explain", "FILE|JOB...", 1, SIZE_MAX, FOR_EXPLAIN, explain_main,
     "Say which rank made a job fail, from its logs, its record, a report or a snapshot"},
    {"inject", "FILE...", 1, SIZE_MAX, FOR_INJECT, inject_main,
     "Print Kubernetes manifests with the sidecar and run added to their jobs; - is standard "
     "input"},
    {"token", "", 0, 0, FOR_TOKEN | FOR_TEAM, token_main,
     "Print the token with which one namespace pushes to a collector, and reads its own runs"},
    {"install", "DIR", 1, 1, 0, install_main, "Copy this binary into a directory"},
    {"manual", "", 0, 0, 0, manual_main, "Print the man page"},
};

const size_t command_count = COUNT_OF(command_table);

struct remote_config remote_config_of(const struct options *options)
{
    const struct config *config = &options->config;
    return (struct remote_config){.url = options->url,
                                  .token = config->token,
                                  .token_file = config->token_file,
                                  .dns_server = config->dns_server,
                                  .ca_file = config->ca_file};
}

int exit_with(const struct error *err)
{
    print_error("%s", err->detail);
    return error_exit_status(err);
}

int print_and_exit(const struct buf *out)
{
    if (write_all(STDOUT_FILENO, out->data, out->size))
        return EXIT_SUCCESS;
    print_error("cannot write to standard output: %m");
    return EXIT_FAILURE;
}
