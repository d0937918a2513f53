#include "selection.h"

#include "base/text.h"

static struct subjects keep(struct subjects from,
                            bool (*is_kept)(const struct subject *, const void *),
                            const void *context)
{
    struct subjects kept = {.arena = from.arena};
    for (size_t i = 0; i < from.count; i++) {
        const struct subject *subject = from.items[i];
        if (!is_kept(subject, context))
            continue;
        if (!kept.items)
            kept.items = arena_reserve(from.arena, (from.count - i) * sizeof *kept.items);
        kept.items[kept.count++] = subject;
        if (!kept.first || subject_precedes(subject, kept.first, 0))
            kept.first = subject;
    }
    return kept;
}

static bool passes(const struct subject *subject, const void *test)
{
    return (*(subject_test *const *)test)(subject);
}

struct subjects subjects_where(struct subjects from, subject_test *test)
{
    return keep(from, passes, &test);
}

size_t subjects_count(struct subjects from, subject_test *test)
{
    size_t count = 0;
    for (size_t i = 0; i < from.count; i++)
        count += test(from.items[i]);
    return count;
}

struct comparison {
    subject_relation *relation;
    const struct subject *other;
};

static bool compares(const struct subject *subject, const void *context)
{
    const struct comparison *comparison = context;
    return comparison->relation(subject, comparison->other);
}

struct subjects subjects_like(struct subjects from, subject_relation *relation,
                              const struct subject *other)
{
    return keep(from, compares, &(struct comparison){relation, other});
}

static bool stands_like(const struct subject *subject, const struct subject *other)
{
    return subject->standing == other->standing && (!other->kind || subject->kind == other->kind);
}

struct subjects subjects_standing(struct subjects from, enum standing standing, Kind kind)
{
    return subjects_like(from, stands_like, &(struct subject){.standing = standing, .kind = kind});
}

bool *subjects_new_flags(struct subjects of)
{
    return arena_array(of.arena, of.count ? of.items[of.count - 1]->number + 1 : 0, sizeof(bool));
}

static bool is_flagged(const struct subject *subject, const void *flags)
{
    return ((const bool *)flags)[subject->number];
}

struct subjects subjects_flagged(struct subjects from, const bool *flags)
{
    return keep(from, is_flagged, flags);
}

struct subjects subjects_without(struct subjects from, struct subjects some)
{
    bool *is_kept = subjects_new_flags(from);
    for (size_t i = 0, j = 0; i < from.count; i++) {
        size_t number = from.items[i]->number;
        while (j < some.count && some.items[j]->number < number)
            j++;
        is_kept[number] = j == some.count || some.items[j]->number != number;
    }
    return subjects_flagged(from, is_kept);
}

struct subjects subjects_only(struct subjects from, const struct subject *one)
{
    const struct subject **items = arena_alloc(from.arena, sizeof *items);
    *items = one;
    return (struct subjects){items, 1, one, from.arena};
}

bool subject_may_share_world(const struct subject *subject, const struct subject *other)
{
    return subject->member == other->member ||
           (!subject->member->is_own_world && !other->member->is_own_world);
}

bool subjects_next_world(struct subjects all, struct subjects *world)
{
    size_t first = world->items ? (size_t)(world->items - all.items) + world->count : 0;
    size_t end = first;
    while (end < all.count && subject_may_share_world(all.items[first], all.items[end]))
        end++;
    *world = (struct subjects){all.items + first, end - first, NULL, all.arena};
    return world->count;
}

bool subject_precedes(const struct subject *a, const struct subject *b, uint64_t margin)
{
    if (a->time_ns && b->time_ns)
        return a->time_ns + margin < b->time_ns;
    if (a->time_ns || b->time_ns || !a->finding ||
        !text_equal(a->member->source, b->member->source))
        return false;
    /* An exit comes after all of its log. */
    return !b->finding || a->finding->position < b->finding->position;
}
