#include <stdlib.h>

#include "base/log.h"
#include "cli.h"

int status_main(struct options *options)
{
    const char *run_id = options->operands.count ? options->operands.items[0] : NULL;
    if (run_id && !*run_id) {
        print_error("status: expected a run's id, got an empty one");
        return EXIT_USAGE;
    }
    if (run_id && run_filters_are_set(&options->status.filters)) {
        print_error("status: give either a run's id or filters, not both");
        return EXIT_USAGE;
    }
    options->status.run_id = run_id;
    struct remote remote;
    struct error err;
    bool succeeded = remote_open(&remote, remote_config_of(options), &err) &&
                     status_show(&remote, &options->status, &err);
    remote_close(&remote);
    return succeeded ? EXIT_SUCCESS : exit_with(&err);
}
