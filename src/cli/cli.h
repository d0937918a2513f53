/* The command line: one table of commands, one of options, and a file for each command. */
#pragma once

#include "base/buf.h"
#include "base/text.h"
#include "cli/sidecar/config.h"
#include "cli/status/status.h"
#include "io/loop/loop.h"
#include "io/net/remote.h"

/* Options come in groups, and a command takes whole groups. */
enum option_group {
    FOR_SERVER = 1,
    FOR_TASK = 2,
    FOR_ADDRESSES = 4,
    FOR_TOKEN = 8,
    FOR_CLIENT = 16,
    FOR_RUN = 32,
    FOR_ENV = 64,
    FOR_WAIT = 128,
    FOR_STATUS = 256,
    FOR_EXPLAIN = 512,
    FOR_INJECT = 1024,
    FOR_MEMBER = 4096,
    FOR_CHECK = 8192,
    FOR_TEAM = 16384,
    FOR_FILTERS = 2048, /* These have no variables: a job's ROLLCALL_NAMESPACE would hide runs. */
};

/* The value of a duration that has no default and was not given. */
#define NO_DURATION UINT64_MAX

struct options {
    struct arena arena;
    struct config config;
    struct text_list trainers;
    bool *was_given; /* as a flag or a variable, for each row of the table */
    const char *env_targets;
    const char *url, *format, *on_timeout, *capture, *on_failure, *exit_codes;
    long restarts;
    uint64_t timeout, check_timeout, wait_timeout, kill_after, stall_after, stop_stalled_after;
    struct status_request status;
    bool observer, hardware, verbose, wants_help;
    const char *explain_format;
    long exit_code;
    const char *image, *token_secret, *collector_secret, *notify_secret;
    struct text_list containers;
    bool add_service;
    const char **passed;       /* for each option, the value to pass on; or NULL */
    struct text_list operands; /* followed by a NULL */
};

struct option {
    const char *name;
    const char *argument; /* what help calls its value; NULL for a switch */
    enum { TEXT, CHOICE, TARGETS, LIST, NUMBER, SIZE, DURATION, SWITCH } kind;
    size_t offset; /* in struct options */
    unsigned group;
    const char *initial;
    const char *help;
    long least, most; /* of a NUMBER, SIZE or DURATION */
};

struct command {
    const char *name, *operands;
    size_t least_operands, most_operands;
    unsigned groups;
    int (*main)(struct options *options);
    const char *help;
};

/* `inject` takes the flags of these groups too, but never their variables, to pass on to the pods.
 */
#define PASSED_GROUPS (FOR_SERVER | FOR_MEMBER | FOR_TASK | FOR_ADDRESSES | FOR_TOKEN | FOR_RUN)

extern const struct option option_table[];
extern const size_t option_count;
extern const struct command command_table[];
extern const size_t command_count;

/* Defaults, then ROLLCALL_* variables, then `words`. Free the arena afterwards, either way. */
bool options_parse(struct options *options, const struct command *command, char **words,
                   struct error *err);
bool option_was_given(const struct options *options, const char *name);

/* For one command, or for all if it is NULL. */
void help_write(struct buf *out, const struct command *command);

struct remote_config remote_config_of(const struct options *options);

/* Prints the error, and returns the exit status for it. */
int exit_with(const struct error *err);

/* Writes to stdout, and returns the exit status. */
int print_and_exit(const struct buf *out);

bool run_check_options(const struct options *options, struct error *err);

int serve_main(struct options *options);
int run_main(struct options *options);
int check_main(struct options *options);
int task_main(struct options *options);
int addresses_main(struct options *options);
int env_main(struct options *options);
int get_main(struct options *options);
int wait_main(struct options *options);
int status_main(struct options *options);
int explain_main(struct options *options);
int inject_main(struct options *options);
int token_main(struct options *options);
int install_main(struct options *options);
int manual_main(struct options *options);
