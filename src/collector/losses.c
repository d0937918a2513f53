#include "collector/losses.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/table.h"
#include "base/text.h"
#include "runs/origin.h"
#include "runs/timings.h"
#include "runs/trouble.h"

const char *const loss_grouping_names[] = {"namespace", "kind", "node"};

struct losses {
    struct table by_key;
    struct buf list;
    struct arena *arena;
};

static void add_loss(struct losses *losses, const char *key, const struct run *run, uint64_t time,
                     uint32_t gpus)
{
    if (!key || !time)
        return;
    uint64_t hash = text_hash(key, strlen(key));
    struct loss_tally *row = table_get(&losses->by_key, 0, hash);
    if (!row) {
        row = arena_alloc(losses->arena, sizeof *row);
        row->key = arena_strdup(losses->arena, key);
        table_put(&losses->by_key, 0, hash, row);
        buf_add(&losses->list, &row, sizeof row);
    }
    row->runs += row->last != run;
    row->last = run;
    row->seconds += (double)time / (double)SECOND;
    row->gpu_hours += gpu_hours_of(time, gpus);
}

static void add_run(struct losses *losses, const struct run *run, enum loss_grouping by,
                    uint64_t since_ns, uint64_t now)
{
    const struct part_list *diagnoses = &run->parts[PART_DIAGNOSIS];
    const char *namespace = run_part(run, PART_ORIGIN) ? run_part(run, PART_ORIGIN)->text : "";
    AUTO_ARENA struct arena arena = {0};
    uint64_t *costs = arena_array(&arena, diagnoses->count, sizeof *costs);
    struct goodput goodput = run_goodput(run, now, costs);
    if (run->start_ns >= since_ns && by != BY_NODE)
        add_loss(losses, by == BY_KIND ? "start_up" : namespace, run, goodput.lost[LOST_START_UP],
                 goodput.gpus);
    for (size_t i = 0; i < diagnoses->count; i++) {
        const struct part *diagnosis = diagnoses->items[i];
        if (!costs[i] || run_time_of_trouble(run, diagnosis) < since_ns)
            continue;
        int kind = diagnosis->cause_kind ? diagnosis->cause_kind : (int)KIND(UNKNOWN);
        const char *key = by == BY_NAMESPACE ? namespace
                          : by == BY_KIND    ? enum_word(OUR_TYPE(kind), kind, &arena)
                                             : diagnosis_blamed_node(diagnosis);
        add_loss(losses, key, run, costs[i], goodput.gpus);
    }
}

static int compare_losses(const void *left, const void *right)
{
    const struct loss_tally *a = left, *b = right;
    double more = a->gpu_hours < b->gpu_hours || a->gpu_hours > b->gpu_hours
                      ? b->gpu_hours - a->gpu_hours
                      : b->seconds - a->seconds;
    return more > 0 ? 1 : more < 0 ? -1 : strcmp(a->key, b->key);
}

struct loss_tally *tally_losses(struct tally_scope scope, enum loss_grouping by, uint64_t now,
                                struct arena *arena, size_t *count)
{
    struct losses losses = {.arena = arena};
    for (size_t i = 0; i < scope.store->by_age.count; i++) {
        const struct run *run = scope.store->by_age.items[i];
        if (run_latest_diagnosis(run) && run_was_live_since(run, scope.since_ns) &&
            run_is_of_team(run, scope.team))
            add_run(&losses, run, by, scope.since_ns, now);
    }
    *count = losses.by_key.count;
    struct loss_tally *rows = arena_array(arena, *count, sizeof *rows),
                      **found = (void *)buf_text(&losses.list);
    for (size_t i = 0; i < *count; i++)
        rows[i] = *found[i];
    qsort(rows, *count, sizeof *rows, compare_losses);
    free(losses.by_key.slots);
    buf_free(&losses.list);
    return rows;
}
