/* Not getopt_long, which takes abbreviations: every new flag could then break someone's script. */
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli.h"
#include "task/launch_env.h"

/* Whether `text` is one of the words between the bars, in either letter case. */
static bool is_one_of(const char *words, const char *text)
{
    for (size_t length; *words; words += length + (words[length] == '|')) {
        length = strcspn(words, "|");
        if (length == strlen(text) && strncasecmp(words, text, length) == 0)
            return true;
    }
    return false;
}

static bool set_number(const struct option *option, char *text, long *number, struct error *err)
{
    static const char *const units[] = {"", "K|Ki|KiB", "M|Mi|MiB", "G|Gi|GiB"};
    AUTO_FREE char *digits = xstrndup(text, strspn(text, "0123456789"));
    const char *suffix = text + strlen(digits);
    size_t unit = 0, unit_count = option->kind == SIZE ? COUNT_OF(units) : 1;
    while (*suffix && unit < unit_count && !is_one_of(units[unit], suffix))
        unit++;
    uint64_t count;
    if (unit == unit_count || !text_to_uint(digits, (uint64_t)option->most >> 10 * unit, &count) ||
        (long)(count << 10 * unit) < option->least)
        return fail(err, ERR_MALFORMED, "expected %s from %ld to %ld, got \"%s\"",
                    option->kind == SIZE ? "bytes, or a size such as 64Mi," : "a whole number",
                    option->least, option->most, text);
    *number = (long)(count << 10 * unit);
    return true;
}

static const char *join(struct arena *arena, const char *earlier, const char *value)
{
    return earlier ? arena_printf(arena, "%s,%s", earlier, value) : value;
}

static bool set_value(struct options *options, const struct option *option, const char *given,
                      struct error *err)
{
    void *member = (char *)options + option->offset;
    char *text = text_trim(arena_strdup(&options->arena, given));
    switch (option->kind) {
    case CHOICE:
        *(const char **)member = text_to_lower(text);
        return is_one_of(option->argument, text) ||
               fail(err, ERR_MALFORMED, "expected %s, got \"%s\"", option->argument, text);
    case TARGETS:
        *(const char **)member = join(&options->arena, *(const char **)member, text_to_lower(text));
        return launch_env_check_targets(text, err);
    case LIST:
        text_list_add(member, text, &options->arena);
        return true;
    case NUMBER:
    case SIZE:
        return set_number(option, text, member, err);
    case DURATION:
        return duration_parse(text, member, err) &&
               (*(uint64_t *)member >= (uint64_t)option->least ||
                fail(err, ERR_MALFORMED, "expected %ldms at least, got \"%s\"",
                     option->least / (long)MILLISECOND, text));
    case SWITCH:
        *(bool *)member = is_one_of("true|1|yes|on", text);
        return *(bool *)member || is_one_of("false|0|no|off", text) ||
               fail(err, ERR_MALFORMED, "expected true or false, got \"%s\"", text);
    default:
        *(const char **)member = text;
        return *text || fail(err, ERR_MALFORMED, "expected %s, got nothing", option->argument);
    }
}

/* Options may share a name, as long as no command takes both. */
static const struct option *find_option(const struct command *command, const char *name,
                                        size_t length)
{
    unsigned groups = command->groups | (command->groups & FOR_INJECT ? PASSED_GROUPS : 0);
    for (const struct option *option = option_table; option < option_table + option_count; option++)
        if (option->group & groups && strlen(option->name) == length &&
            strncmp(option->name, name, length) == 0)
            return option;
    return NULL;
}

/* The values of a repeated flag are joined by commas, as its variable takes them. */
static void keep_to_pass_on(struct options *options, const struct option *option, const char *value)
{
    const char **kept = &options->passed[option - option_table];
    value = text_trim(arena_strdup(&options->arena, value));
    bool is_repeatable = option->kind == LIST || option->kind == TARGETS;
    *kept = join(&options->arena, is_repeatable ? *kept : NULL, value);
}

/* In `run --observer false -- CMD`, the word would otherwise be run in place of CMD. */
static bool has_spaced_value(const struct command *command, char *const *words)
{
    return words[1] && is_one_of("true|false|yes|no|on|off", words[1]) &&
           (words[2] || !(command->groups & FOR_RUN));
}

/* Moves *words past the flag's value, if that is a word of its own. */
static bool read_flag(struct options *options, const struct command *command, char ***words,
                      bool *was_given, struct error *err)
{
    const char *word = **words, *equals = strchrnul(word, '=');
    int length = (int)(equals - word);
    const struct option *option =
        word[1] == '-' ? find_option(command, word + 2, (size_t)length - 2) : NULL;
    if (!option)
        return fail(err, ERR_MALFORMED, "%.*s: %s has no such flag; see rollcall %s --help", length,
                    word, command->name, command->name);

    bool is_bare = option->kind == SWITCH && !has_spaced_value(command, *words);
    const char *value = *equals ? equals + 1 : is_bare ? "true" : *++*words;
    if (!value || (!*equals && text_after(value, "--")))
        return fail(err, ERR_MALFORMED, "--%s: expected %s after it", option->name,
                    option->argument);
    was_given[option - option_table] = true;
    if (!(option->group & command->groups))
        keep_to_pass_on(options, option, value);
    return set_value(options, option, value, err) || fail_within(err, "--%s: ", option->name);
}

static bool read_words(struct options *options, const struct command *command, char **words,
                       bool *was_given, struct error *err)
{
    bool takes_flags = true;
    for (; *words; words++) {
        if (!takes_flags || **words != '-' || !(*words)[1]) {
            text_list_add(&options->operands, *words, &options->arena);
            takes_flags &= !(command->groups & FOR_RUN); /* what follows CMD is CMD's own */
        } else if (strcmp(*words, "--") == 0) {
            takes_flags = false;
        } else if (is_one_of("--help|-h", *words)) {
            options->wants_help = true;
        } else if (!read_flag(options, command, &words, was_given, err)) {
            return false;
        }
    }
    return true;
}

static bool read_variable(struct options *options, const struct option *option, struct error *err)
{
    char *name = arena_printf(&options->arena, "ROLLCALL_%s", option->name);
    for (char *c = name; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
    const char *value = getenv(name);
    return !value || !value[strspn(value, " \t\r\n")] || set_value(options, option, value, err) ||
           fail_within(err, "%s (--%s): ", name, option->name);
}

/* Of a secret's two flags, --NAME and --NAME-file, either wins over both variables. */
static bool was_twin_given(const struct option *option, const bool *was_given)
{
    for (size_t i = 0; i < option_count; i++) {
        const char *name = option_table[i].name;
        if (was_given[i] && (text_equal(text_after(name, option->name), "-file") ||
                             text_equal(text_after(option->name, name), "-file")))
            return true;
    }
    return false;
}

bool options_parse(struct options *options, const struct command *command, char **words,
                   struct error *err)
{
    *options = (struct options){0};
    for (const struct option *option = option_table; option < option_table + option_count; option++)
        if (option->initial)
            set_value(options, option, option->initial, err);
        else if (option->kind == NUMBER)
            *(long *)((char *)options + option->offset) = UNKNOWN;
        else if (option->kind == DURATION)
            *(uint64_t *)((char *)options + option->offset) = NO_DURATION;

    bool *was_given = options->was_given =
        arena_array(&options->arena, option_count, sizeof *was_given);
    options->passed = arena_array(&options->arena, option_count, sizeof *options->passed);
    if (!read_words(options, command, words, was_given, err))
        return false;
    bool has_token = options->config.token || options->config.token_file;
    for (size_t i = 0; i < option_count && !options->wants_help; i++) {
        const struct option *option = &option_table[i];
        if (option->group & command->groups & ~(unsigned)FOR_FILTERS && !was_given[i] &&
            !was_twin_given(option, was_given) && !read_variable(options, option, err))
            return false;
    }
    /* `run` gives its command the token as a variable, beside any that names the token's file. */
    if (!has_token && options->config.token_file)
        options->config.token = NULL;
    options->config.has_max_runs = option_was_given(options, "max-runs");
    options->config.has_max_state = option_was_given(options, "max-state");
    options->config.identity.addresses.namespace = options->config.identity.overrides.namespace;
    options->config.identity.addresses.trainers = options->trainers.items;
    options->config.identity.addresses.trainer_count = options->trainers.count;
    return true;
}

bool option_was_given(const struct options *options, const char *name)
{
    for (size_t i = 0; i < option_count; i++)
        if (text_equal(option_table[i].name, name))
            return options->was_given[i];
    return false;
}
