#include <stdlib.h>

#include "base/destination.h"
#include "base/log.h"
#include "base/text.h"
#include "cli.h"
#include "run/exports.h"

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < command_count; i++)
        if (text_equal(command_table[i].name, name))
            return &command_table[i];
    return NULL;
}

static int show_help(const struct command *command)
{
    AUTO_BUF struct buf out = {0};
    help_write(&out, command);
    return print_and_exit(&out);
}

static bool hold_destinations(struct options *options, struct error *err)
{
    if (!destination_hold(&options->config.report, &options->arena, err))
        return fail_within(err, "--report: ");
    return destination_hold(&options->config.snapshot_on_exit, &options->arena, err) ||
           fail_within(err, "--snapshot-on-exit: ");
}

static int dispatch(const struct command *command, struct options *options, char **words)
{
    struct error err;
    if (!options_parse(options, command, words, &err))
        return exit_with(&err);
    if (options->wants_help)
        return show_help(command);
    const struct text_list *operands = &options->operands;
    if (operands->count < command->least_operands)
        print_error("%s: expected %s", command->name, command->operands);
    else if (operands->count > command->most_operands)
        print_error("%s: did not expect \"%s\"", command->name,
                    operands->items[command->most_operands]);
    else
        return hold_destinations(options, &err) ? command->main(options) : exit_with(&err);
    return EXIT_USAGE;
}

int main(int count, char **words)
{
    const char *first = count > 1 ? words[1] : NULL;
    if (text_equal(first, "--version") || text_equal(first, "version")) {
        AUTO_BUF struct buf out = {0};
        buf_puts(&out, "rollcall " ROLLCALL_VERSION "\n");
        return print_and_exit(&out);
    }
    if (text_equal(first, "--help") || text_equal(first, "-h") || text_equal(first, "help"))
        return show_help(find_command(words[2]));

    const struct command *command = find_command(first);
    if (!command) {
        if (first)
            print_error("%s: no such command; see rollcall --help", first);
        else
            print_error("expected a command, such as serve; see rollcall --help");
        return EXIT_USAGE;
    }
    /* These work out who this process is. The rest only call a sidecar. */
    if (text_equal(first, "run") || text_equal(first, "serve") || text_equal(first, "task") ||
        text_equal(first, "env") || text_equal(first, "check"))
        exports_forget_stale();
    struct options options;
    int status = dispatch(command, &options, words + 2);
    arena_free(&options.arena);
    return status;
}
