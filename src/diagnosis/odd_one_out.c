#include "odd_one_out.h"

#include "base/text.h"
#include "notes.h"

static bool has_difference(const Evidence *member, const char *text)
{
    for (size_t i = 0; i < member->n_differences; i++)
        if (text_equal(member->differences[i]->text, text))
            return !member->is_own_world;
    return false;
}

static bool has_flaw(const Evidence *member, const char *text)
{
    for (size_t i = 0; i < member->n_flaws; i++)
        if (text_equal(member->flaws[i], text))
            return true;
    return false;
}

static struct subjects those_that(struct subjects all, bool (*have)(const Evidence *, const char *),
                                  const char *text)
{
    bool *flags = subjects_new_flags(all);
    for (size_t i = 0; i < all.count; i++)
        flags[all.items[i]->number] = have(all.items[i]->member, text);
    return subjects_flagged(all, flags);
}

/* A set-up is a member's, so a rank is named only where the member is one. */
static Group *group_of_members(struct subjects who, Kind kind)
{
    Group *group = group_of(who, kind);
    if (!HAS(who.first->member, rank))
        group_name_no_rank(group);
    return group;
}

static bool is_new(struct text_list *seen, const char *text, struct arena *arena)
{
    if (text_list_has(seen, text))
        return false;
    text_list_add(seen, text, arena);
    return true;
}

static void note_difference(Diagnosis *diagnosis, struct subjects all, const Difference *difference)
{
    struct subjects who = those_that(all, has_difference, difference->text);
    if (!who.count)
        return;
    Group *group = group_of_members(who, KIND(DIFFERS));
    const char *verb = difference->majority
                           ? arena_printf(all.arena, " differ%s from the other %u",
                                          HAS(group, member) ? "s" : "", difference->majority)
                           : " differ, with no majority";
    note_add_about(diagnosis, NOTE(DIFFERS), group, verb, difference->text, all.arena);
}

void odd_one_out_add_notes(Diagnosis *diagnosis, struct subjects all)
{
    struct text_list seen = {0};
    for (size_t i = 0; i < all.count; i++) {
        const Evidence *member = all.items[i]->member;
        for (size_t j = 0; j < member->n_differences; j++)
            if (is_new(&seen, member->differences[j]->text, all.arena))
                note_difference(diagnosis, all, member->differences[j]);
        for (size_t j = 0; j < member->n_flaws; j++)
            if (is_new(&seen, member->flaws[j], all.arena))
                note_add_about(
                    diagnosis, NOTE(SETUP),
                    group_of_members(those_that(all, has_flaw, member->flaws[j]), KIND(DIFFERS)),
                    "", member->flaws[j], all.arena);
    }
}

static const Difference *first_telling_difference(const Evidence *member)
{
    for (size_t i = 0; i < member->n_differences && !member->is_own_world; i++)
        if (member->differences[i]->may_be_cause)
            return member->differences[i];
    return NULL;
}

static bool is_odd(const struct subject *subject)
{
    return first_telling_difference(subject->member);
}

static void add_differences(struct candidate cause, const Evidence *member)
{
    for (size_t i = 0; i < member->n_differences; i++)
        if (member->differences[i]->majority)
            candidate_add_evidence(cause, "It differs from the other %u: %s.",
                                   member->differences[i]->majority, member->differences[i]->text);
}

static bool has_world(const struct subject *subject)
{
    return subject->process && subject->process->world_size;
}

static bool is_joining(const struct subject *subject)
{
    return subject->process && subject->process->has_joined && !has_world(subject);
}

bool has_world_formed(struct subjects subjects)
{
    return subjects_count(subjects, has_world);
}

bool is_world_forming(struct subjects subjects)
{
    return subjects_count(subjects, is_joining);
}

static bool is_witness_to(struct candidate cause, struct subjects odd, struct subjects all)
{
    Kind kind = cause.group->kind;
    bool is_of_the_rest =
        !subjects_count(cause.who, is_odd) && cause.who.count + odd.count == all.count;
    bool names_nobody = !HAS(cause.group, members);
    if (kind == KIND(MISMATCH))
        return names_nobody || is_odd(cause.who.first);
    if (kind == KIND(EXITED_EARLY))
        return is_of_the_rest;
    /* Who is left in silence by a connection that fails depends only on the order of the ranks. */
    return kind == KIND(HANG) && !cause.is_proven &&
           (is_world_forming(all) || (is_odd(cause.who.first) && !has_world_formed(all)));
}

struct candidate odd_one_out_review(struct candidate cause, struct subjects subjects)
{
    struct subjects odd = subjects_where(subjects, is_odd);
    if (!odd.count || (cause.group && !cause.who.count))
        return cause;
    const Difference *difference = first_telling_difference(odd.first->member);
    bool are_all_alike = those_that(odd, has_difference, difference->text).count == odd.count;
    if (!are_all_alike || (cause.group && !is_witness_to(cause, odd, subjects))) {
        if (cause.group && HAS(cause.group, member) && cause.group->kind != KIND(DIFFERS))
            add_differences(cause, cause.who.first->member);
        return cause;
    }
    struct candidate blamed = {group_of_members(odd, KIND(DIFFERS)), odd};
    group_state_only(blamed.group, difference->text);
    add_differences(blamed, odd.first->member);
    if (cause.group && HAS(cause.group, line))
        candidate_add_evidence(blamed, "A rank noticed this: %s", cause.group->line);
    candidate_add_evidence(blamed, "No rank has an error that points elsewhere.");
    return blamed;
}
