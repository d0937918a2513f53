#include "diagnosis/comparison.h"

#include <stdlib.h>

#include "base/text.h"
#include "cohort.h"

enum stage { AT_LAUNCH, OF_RANK, STAGES };
enum { MOST_COHORTS = 32, MOST_FLAWS = 8 };

struct cohort {
    char *role;
    enum stage stage;
    struct kept first;
    bool awaits_ranks; /* some member of it has no set-up of the next stage */
};

struct compared {
    struct cohort *cohorts[STAGES];
    struct changes changes[STAGES];
    char *machine;
    bool has_reported;
    uint8_t flaws, differences; /* a bit for each */
};

struct comparison {
    struct compared *members;
    size_t member_count, reported;
    struct cohort cohorts[MOST_COHORTS];
    size_t cohort_count;
    char *flaws[MOST_FLAWS];
    struct differences differences;
    bool is_stale;
};

struct comparison *comparison_new(size_t member_count)
{
    struct comparison *comparison = xcalloc(1, sizeof *comparison);
    comparison->members = xcalloc(member_count, sizeof *comparison->members);
    comparison->member_count = member_count;
    return comparison;
}

static void forget(struct compared *member)
{
    for (enum stage stage = 0; stage < STAGES; stage++)
        free(member->changes[stage].texts);
    free(member->machine);
}

void comparison_free(struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->member_count; i++)
        forget(&comparison->members[i]);
    for (size_t i = 0; i < comparison->cohort_count; i++) {
        free(comparison->cohorts[i].role);
        kept_set(&comparison->cohorts[i].first, NULL);
    }
    for (size_t i = 0; i < MOST_FLAWS; i++)
        free(comparison->flaws[i]);
    arena_free(&comparison->differences.arena);
    free(comparison->members);
    free(comparison);
}

/* NULL where there are too many, as when each member runs a program of its own. */
static struct cohort *cohort_of(struct comparison *comparison, const char *role, enum stage stage,
                                const Setup *setup)
{
    struct cohort *cohort = comparison->cohorts;
    for (; cohort < comparison->cohorts + comparison->cohort_count; cohort++)
        if (cohort->stage == stage && text_equal(cohort->role, role) &&
            text_equal(((const Setup *)cohort->first.message)->program, setup->program))
            return cohort;
    if (comparison->cohort_count == MOST_COHORTS)
        return NULL;
    comparison->cohort_count++;
    *cohort = (struct cohort){xstrdup(role), stage};
    kept_set(&cohort->first, setup);
    return cohort;
}

static uint8_t flaws_of(struct comparison *comparison, const Setup *setup)
{
    uint8_t flaws = 0;
    for (size_t i = 0; i < setup->n_flaws; i++) {
        size_t at = 0;
        while (at < MOST_FLAWS && comparison->flaws[at] &&
               !text_equal(comparison->flaws[at], setup->flaws[i]))
            at++;
        if (at < MOST_FLAWS && !comparison->flaws[at])
            comparison->flaws[at] = xstrdup(setup->flaws[i]);
        flaws |= (uint8_t)(1 << at);
    }
    return flaws;
}

void comparison_take(struct comparison *comparison, size_t number, const char *machine,
                     const Setups *setups)
{
    struct compared *member = &comparison->members[number];
    comparison->reported += !member->has_reported;
    comparison->is_stale = true;
    forget(member);
    *member = (struct compared){.machine = xstrdup(machine), .has_reported = true};
    const Setup *stages[STAGES] = {setups->at_launch, setups->of_rank};
    for (enum stage stage = 0; stage < STAGES && stages[stage]; stage++) {
        struct cohort *cohort = cohort_of(comparison, setups->role, stage, stages[stage]);
        member->flaws = flaws_of(comparison, stages[stage]);
        member->cohorts[stage] = cohort;
        if (cohort)
            member->changes[stage] = changes_between(cohort->first.message, stages[stage]);
    }
}

bool comparison_has_all(const struct comparison *comparison)
{
    return comparison->reported == comparison->member_count;
}

/* Members that were launched alike are compared by their ranks once each has reported one. */
static enum stage stage_of(const struct compared *member)
{
    return member->cohorts[AT_LAUNCH] && !member->cohorts[AT_LAUNCH]->awaits_ranks ? OF_RANK
                                                                                   : AT_LAUNCH;
}

static void compare(struct comparison *comparison, const struct cohort *cohort)
{
    AUTO_FREE struct cohort_member *members = xcalloc(comparison->member_count, sizeof *members);
    size_t count = 0;
    for (uint32_t i = 0; i < comparison->member_count; i++) {
        const struct compared *member = &comparison->members[i];
        if (member->cohorts[stage_of(member)] == cohort)
            members[count++] =
                (struct cohort_member){i, member->machine, member->changes[cohort->stage]};
    }
    cohort_compare(cohort->first.message, members, count, &comparison->differences);
    for (size_t i = 0; i < count; i++)
        comparison->members[members[i].number].differences = members[i].differences;
}

void comparison_update(struct comparison *comparison)
{
    if (!comparison->is_stale)
        return;
    comparison->is_stale = false;
    arena_free(&comparison->differences.arena);
    comparison->differences = (struct differences){0};
    for (size_t i = 0; i < comparison->cohort_count; i++)
        comparison->cohorts[i].awaits_ranks = false;
    for (size_t i = 0; i < comparison->member_count; i++) {
        struct compared *member = &comparison->members[i];
        member->differences = 0;
        if (member->cohorts[AT_LAUNCH])
            member->cohorts[AT_LAUNCH]->awaits_ranks |= !member->cohorts[OF_RANK];
    }
    for (size_t i = 0; i < comparison->cohort_count; i++)
        compare(comparison, &comparison->cohorts[i]);
}

void comparison_describe(const struct comparison *comparison, size_t number, Evidence *evidence,
                         struct arena *arena)
{
    const struct compared *member = &comparison->members[number];
    if (member->flaws)
        evidence->flaws = arena_array(arena, MOST_FLAWS, sizeof *evidence->flaws);
    for (size_t i = 0; member->flaws >> i; i++)
        if (member->flaws >> i & 1)
            evidence->flaws[evidence->n_flaws++] = comparison->flaws[i];
    if (member->differences)
        evidence->differences = arena_array(arena, MOST_DIFFERENCES, sizeof *evidence->differences);
    for (size_t i = 0; member->differences >> i; i++)
        if (member->differences >> i & 1)
            evidence->differences[evidence->n_differences++] =
                (Difference *)&comparison->differences.items[i];
}

bool comparison_differs_in(const struct comparison *comparison, const char *prefix)
{
    for (size_t i = 0; i < comparison->differences.count; i++)
        if (text_after(comparison->differences.names[i], prefix))
            return true;
    return false;
}
