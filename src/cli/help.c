/* --help and the man page. */
#include <stdlib.h>

#include "cli.h"

#define SUMMARY "who a training pod is, where the others are, and which rank broke the job"
#define VARIABLES                                                                                  \
    "Each flag --foo-bar is also the variable ROLLCALL_FOO_BAR. The flag wins, and an empty\n"     \
    "variable is unset. A duration is 500ms, 30s, 5m, 1h or bare seconds.\n"

static void add_usage(struct buf *out, const struct command *command)
{
    buf_printf(out, "%s%s%s", command->name, *command->operands ? " " : "", command->operands);
}

static void add_flag(struct buf *out, const struct option *option)
{
    buf_printf(out, "--%s", option->name);
    if (option->argument)
        buf_printf(out, " %s", option->argument);
    else if (option->initial)
        buf_puts(out, "=true|false");
}

static void add_meaning(struct buf *out, const struct option *option)
{
    buf_puts(out, option->help);
    if (option->initial)
        buf_printf(out, " (default %s)", option->initial);
}

static void write_overview(struct buf *out)
{
    buf_puts(out, "rollcall: " SUMMARY "\n\nUsage: rollcall COMMAND [flags]\n\nCommands:\n");
    for (size_t i = 0; i < command_count; i++) {
        AUTO_BUF struct buf usage = {0};
        add_usage(&usage, &command_table[i]);
        buf_printf(out, "  %-20s %s\n", buf_text(&usage), command_table[i].help);
    }
    buf_puts(out, "\nExamples:\n"
                  "  srun rollcall run -- python train.py\n"
                  "  rollcall inject job.yaml | kubectl apply -f -\n"
                  "  rollcall explain slurm-1234.out\n"
                  "\nrollcall COMMAND --help lists that command's flags.\n");
}

void help_write(struct buf *out, const struct command *command)
{
    if (!command) {
        write_overview(out);
        return;
    }
    buf_printf(out, "Usage: rollcall %s%s %s\n\n%s.\n", command->name,
               command->groups ? " [flags]" : "", command->operands, command->help);
    if (!command->groups)
        return;

    buf_puts(out, "\nFlags:\n");
    for (const struct option *option = option_table; option < option_table + option_count;
         option++) {
        if (!(option->group & command->groups))
            continue;
        AUTO_BUF struct buf flag = {0};
        add_flag(&flag, option);
        buf_printf(out, "  %-26s ", buf_text(&flag));
        add_meaning(out, option);
        buf_putc(out, '\n');
    }
    if (command->groups & FOR_INJECT)
        buf_puts(out, "\nIt also takes the flags of serve and run, such as --collector or "
                      "--on-failure, and passes\nthem on to the pods. It does not read their "
                      "variables.\n");
    if (command->groups & FOR_FILTERS)
        buf_puts(out, "\nThe flags that choose which runs to list have no variables.\n");
    buf_puts(out, "\n" VARIABLES);
}

/* Moves `text` to the page, where a hyphen must be escaped to stay one that can be pasted. */
static void add_roff(struct buf *page, struct buf *text)
{
    for (const char *c = buf_text(text); *c; c++) {
        if (*c == '-')
            buf_putc(page, '\\');
        buf_putc(page, *c);
    }
    text->size = 0;
}

int manual_main(UNUSED struct options *options)
{
    AUTO_BUF struct buf page = {0};
    AUTO_BUF struct buf text = {0};
    buf_puts(&text, ".TH ROLLCALL 1 \"\" \"rollcall " ROLLCALL_VERSION "\"\n.SH NAME\n"
                    "rollcall - " SUMMARY "\n.SH SYNOPSIS\n.B rollcall\n.I command\n"
                    "[\\fIflags\\fR]\n.SH COMMANDS\n");
    for (size_t i = 0; i < command_count; i++) {
        buf_puts(&text, ".TP\n\\fB");
        add_usage(&text, &command_table[i]);
        buf_printf(&text, "\\fR\n%s.\n", command_table[i].help);
    }
    buf_puts(&text, ".SH OPTIONS\n");
    for (const struct option *option = option_table; option < option_table + option_count;
         option++) {
        buf_puts(&text, ".TP\n\\fB");
        add_flag(&text, option);
        buf_puts(&text, "\\fR\n");
        add_meaning(&text, option);
        const char *separator = ".\nFor: ";
        for (size_t i = 0; i < command_count; i++) {
            if (option->group & command_table[i].groups) {
                buf_printf(&text, "%s%s", separator, command_table[i].name);
                separator = ", ";
            }
        }
        buf_puts(&text, ".\n");
    }
    buf_puts(&text, ".SH ENVIRONMENT\n" VARIABLES ".SH EXIT STATUS\n"
                    "0 on success, 1 on failure, 2 for a bad flag.\n"
                    "\\fBrun\\fR exits as its command did.\n");
    add_roff(&page, &text);
    return print_and_exit(&page);
}
