#include "fact_words.h"

#include "base/text.h"
#include "diagnosis/setup.h"

static const char *variable_of(const char *name)
{
    return text_after(name, VARIABLE_PREFIX);
}

static const char *with_name(const char *name, const char *value, struct arena *arena)
{
    if (*value != FACT_SHOWN)
        return arena_printf(arena, "%s %s", variable_of(name) ? variable_of(name) : name,
                            *value ? "set" : "unset");
    return variable_of(name) ? arena_printf(arena, "%s=%s", variable_of(name), value + 1)
                             : arena_printf(arena, "%s %s", name, value + 1);
}

static const char *without_name(const char *value)
{
    return !*value                ? "it unset"
           : *value != FACT_SHOWN ? "it set"
           : value[1]             ? value + 1
                                  : "it empty";
}

static bool are_both_hidden(const char *a, const char *b)
{
    return *a && *b && *a != FACT_SHOWN && *b != FACT_SHOWN;
}

static const char *hidden_thing(const char *name, struct arena *arena)
{
    return variable_of(name) ? arena_printf(arena, "value of %s", variable_of(name))
                             : arena_printf(arena, "version of %s", name);
}

char *fact_words_against_majority(const char *name, const char *own, const char *usual,
                                  struct arena *arena)
{
    if (are_both_hidden(own, usual))
        return arena_printf(arena, "another %s", hidden_thing(name, arena));
    return arena_printf(arena, "%s, where they have %s", with_name(name, own, arena),
                        without_name(usual));
}

char *fact_words_of_two(const char *name, const char *const values[2], const char *const places[2],
                        struct arena *arena)
{
    if (are_both_hidden(values[0], values[1]))
        return arena_printf(arena, "one %s on %s, and another on %s", hidden_thing(name, arena),
                            places[0], places[1]);
    return arena_printf(arena, "%s on %s, and %s on %s", with_name(name, values[0], arena),
                        places[0], with_name(name, values[1], arena), places[1]);
}
