#include "cohort.h"

#include <stdlib.h>

#include "base/table.h"
#include "base/text.h"
#include "diagnosis/setup.h"
#include "fact_words.h"

static const char unknown[] = {FACT_UNKNOWN, '\0'};

static int compare_names(const char *a, const char *b)
{
    return strncmp(a, b, strcspn(a, "\t") + 1);
}

struct changes changes_between(const Setup *first, const Setup *other)
{
    struct buf out = {0};
    for (size_t i = 0, j = 0; i < first->n_facts || j < other->n_facts;) {
        if (i < first->n_facts && j < other->n_facts &&
            strcmp(first->facts[i], other->facts[j]) == 0) {
            i++;
            j++;
            continue;
        }
        int order = i == first->n_facts   ? 1
                    : j == other->n_facts ? -1
                                          : compare_names(first->facts[i], other->facts[j]);
        if (order < 0) {
            buf_add(&out, first->facts[i], strcspn(first->facts[i], "\t") + 1);
            buf_putc(&out, '\0');
        } else {
            buf_add(&out, other->facts[j], strlen(other->facts[j]) + 1);
        }
        i += order <= 0;
        j += order >= 0;
    }
    size_t size = out.size;
    return (struct changes){size ? buf_take(&out) : NULL, size};
}

struct change {
    const char *fact;
    size_t member;
};

/* One fact across the cohort. */
struct survey {
    struct cohort_member *members;
    size_t count;
    const char *name;
    const char **values; /* for each member */
    struct differences *found;
    size_t left_out;
};

/* A variable that a member lacks is unset there. Any other fact is only not known. */
static const char *value_of(const char *name, const char *fact)
{
    return fact && fact_value(fact)            ? fact_value(fact)
           : text_after(name, VARIABLE_PREFIX) ? ""
                                               : unknown;
}

static bool is_known(const char *value)
{
    return *value != FACT_UNKNOWN;
}

struct holders {
    size_t members, machines, first;
};

/* Those that have this value; or with `is_inverse`, any other that is known. */
static struct holders holders_of(const struct survey *s, const char *value, bool is_inverse)
{
    struct holders holders = {0};
    struct table machines = {0};
    for (size_t i = 0; i < s->count; i++) {
        if (!is_known(s->values[i]) || text_equal(s->values[i], value) == is_inverse)
            continue;
        const char *machine = s->members[i].machine ? s->members[i].machine : "";
        holders.first = holders.members++ ? holders.first : i;
        table_put(&machines, 0, text_hash(machine, strlen(machine)), &holders);
    }
    holders.machines = machines.count;
    free(machines.slots);
    return holders;
}

/* With `value` NULL it is of every member whose value is known. */
static void add(struct survey *s, const char *value, char *text, size_t majority)
{
    struct differences *found = s->found;
    if (found->count == MOST_DIFFERENCES) {
        s->left_out++;
        return;
    }
    for (size_t i = 0; i < s->count; i++)
        if (value ? text_equal(s->values[i], value) : is_known(s->values[i]))
            s->members[i].differences |= (uint8_t)(1 << found->count);
    found->names[found->count] = s->name;
    Difference *difference = &found->items[found->count++];
    rollcall__v1__difference__init(difference);
    difference->text = text;
    difference->majority = (uint32_t)majority;
    difference->may_be_cause = majority != 0;
}

/* Boyer and Moore's vote, which finds any majority. */
static const char *likeliest_value(const struct survey *s)
{
    const char *leader = NULL;
    for (size_t i = 0, margin = 0; i < s->count; i++) {
        if (!is_known(s->values[i]))
            continue;
        leader = margin ? leader : s->values[i];
        margin = text_equal(leader, s->values[i]) ? margin + 1 : margin - 1;
    }
    return leader;
}

static void add_minorities(struct survey *s, const char *usual, size_t majority)
{
    for (size_t i = 0; i < s->count; i++) {
        const char *value = s->values[i];
        if (!is_known(value) || text_equal(value, usual))
            continue;
        add(s, value, fact_words_against_majority(s->name, value, usual, &s->found->arena),
            majority);
        if (s->found->count == MOST_DIFFERENCES)
            return;
        for (size_t j = i; j < s->count; j++)
            s->values[j] = text_equal(s->values[j], value) ? unknown : s->values[j];
    }
}

static const char *place_of(const struct survey *s, struct holders holders, bool are_machines_apart)
{
    const struct cohort_member *member = &s->members[holders.first];
    struct arena *arena = &s->found->arena;
    if (!are_machines_apart || !member->machine)
        return arena_printf(arena, "member %u", member->number);
    return holders.machines > 1
               ? arena_printf(arena, "%s and %zu more", member->machine, holders.machines - 1)
               : member->machine;
}

/* A variable that splits a job evenly is most often meant to, as for a rack or a stage. */
static void add_even_split(struct survey *s, const char *one, size_t machines)
{
    struct holders first = holders_of(s, one, false), rest = holders_of(s, one, true);
    const char *values[] = {one, s->values[rest.first]};
    bool is_of_two =
        first.members + rest.members == 2 || (machines == 2 && first.machines + rest.machines == 2);
    if (holders_of(s, values[1], false).members < rest.members || *values[0] == FACT_DIGEST_OF_ID ||
        *values[1] == FACT_DIGEST_OF_ID || (text_after(s->name, VARIABLE_PREFIX) && !is_of_two))
        return;
    bool are_apart = first.machines + rest.machines == machines;
    const char *places[] = {place_of(s, first, are_apart), place_of(s, rest, are_apart)};
    add(s, NULL, fact_words_of_two(s->name, values, places, &s->found->arena), 0);
}

static void compare_fact(struct survey *s)
{
    const char *usual = likeliest_value(s);
    if (!usual)
        return;
    struct holders many = holders_of(s, usual, false), few = holders_of(s, usual, true);
    if (!few.members)
        return;
    size_t machines = holders_of(s, NULL, true).machines;
    if (many.members >= 2 * few.members && (machines == 1 || many.machines >= 2 * few.machines))
        add_minorities(s, usual, many.members);
    else
        add_even_split(s, usual, machines);
}

static int compare_changes(const void *a, const void *b)
{
    return compare_names(((const struct change *)a)->fact, ((const struct change *)b)->fact);
}

static struct change *changes_by_name(const struct cohort_member *members, size_t count,
                                      size_t *change_count)
{
    struct buf all = {0};
    for (size_t i = 0; i < count; i++) {
        struct changes own = members[i].changes;
        for (size_t at = 0; at < own.size; at += strlen(own.texts + at) + 1)
            buf_add(&all, &(struct change){own.texts + at, i}, sizeof(struct change));
    }
    *change_count = all.size / sizeof(struct change);
    struct change *changes = (void *)buf_take(&all);
    qsort(changes, *change_count, sizeof *changes, compare_changes);
    return changes;
}

static const char *fact_like(const Setup *setup, const char *fact)
{
    for (size_t i = 0; i < setup->n_facts; i++)
        if (compare_names(fact, setup->facts[i]) == 0)
            return setup->facts[i];
    return NULL;
}

/* So many variables differ where a launcher starts one node's command in another way. */
static void note_overflow(struct differences *found, size_t first, size_t left_out)
{
    for (size_t i = first; i < found->count; i++)
        found->items[i].may_be_cause &= !text_after(found->names[i], VARIABLE_PREFIX);
    Difference *last = &found->items[found->count - 1];
    last->text =
        arena_printf(&found->arena, "%s. The job has %zu more differences", last->text, left_out);
}

void cohort_compare(const Setup *first, struct cohort_member *members, size_t count,
                    struct differences *found)
{
    size_t change_count, found_before = found->count;
    AUTO_FREE struct change *changes = changes_by_name(members, count, &change_count);
    AUTO_FREE const char **values = xcalloc(count, sizeof *values);
    struct survey s = {members, count, .values = values, .found = found};
    for (size_t at = 0; at < change_count;) {
        const char *fact = changes[at].fact;
        s.name = arena_strndup(&found->arena, fact, strcspn(fact, "\t"));
        const char *usual = value_of(s.name, fact_like(first, fact));
        for (size_t i = 0; i < count; i++)
            values[i] = usual;
        for (; at < change_count && compare_names(fact, changes[at].fact) == 0; at++)
            values[changes[at].member] = value_of(s.name, changes[at].fact);
        compare_fact(&s);
    }
    if (s.left_out)
        note_overflow(found, found_before, s.left_out);
}
