#include "collector/tally.h"

#include <stdlib.h>

#include "base/limits.h"
#include "base/table.h"
#include "base/text.h"
#include "diagnosis/messages.h"
#include "runs/origin.h"
#include "runs/trouble.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* One namespace that floods cannot take all the rows. */
enum { MOST_JOBS_PER_NAMESPACE = 25, MOST_OUTCOME_ROWS = 400, MOST_CATCH_ALL_ROWS = 64 };

struct blame {
    const struct part *diagnosis;
    size_t run_index;
    uint64_t time_ns;
};

static int compare_blames(const void *left, const void *right)
{
    const struct blame *a = left, *b = right;
    int order = strcmp(a->diagnosis->text, b->diagnosis->text);
    return order ? order : COMPARE(a->run_index, b->run_index);
}

static int compare_nodes(const void *left, const void *right)
{
    const struct node_tally *a = left, *b = right;
    if (a->jobs_blamed != b->jobs_blamed)
        return COMPARE(b->jobs_blamed, a->jobs_blamed);
    return a->last_ns != b->last_ns ? COMPARE(b->last_ns, a->last_ns) : strcmp(a->node, b->node);
}

static void list_blames(struct buf *blames, struct tally_scope scope)
{
    for (size_t i = 0; i < scope.store->by_age.count; i++) {
        const struct run *run = scope.store->by_age.items[i];
        for (size_t j = 0; j < run->parts[PART_DIAGNOSIS].count; j++) {
            const struct part *diagnosis = run->parts[PART_DIAGNOSIS].items[j];
            if (!diagnosis_blamed_node(diagnosis) || !run_part(run, PART_RUN) ||
                !run_is_of_team(run, scope.team))
                continue;
            struct blame blame = {diagnosis, i, run_time_of_trouble(run, diagnosis)};
            if (blame.time_ns >= scope.since_ns)
                buf_add(blames, &blame, sizeof blame);
        }
    }
}

struct node_count {
    struct node_tally *node;
    const struct run *last;
};

static void count_run_on(const struct table *counts, const struct run *run, const char *name,
                         size_t length)
{
    struct node_count *count = length ? table_get(counts, 0, text_hash(name, length)) : NULL;
    if (count && count->last != run) {
        count->last = run;
        count->node->jobs_run++;
    }
}

/* A job that failed before it had workers still ran on the machine that it blames. */
static void count_jobs_run(struct tally_scope scope, struct node_tally *nodes, size_t node_count)
{
    AUTO_FREE struct node_count *counts = xcalloc(node_count + 1, sizeof *counts);
    struct table by_name = {0};
    for (size_t i = 0; i < node_count; i++) {
        counts[i].node = &nodes[i];
        table_put(&by_name, 0, text_hash(nodes[i].node, strlen(nodes[i].node)), &counts[i]);
    }
    for (size_t i = 0; node_count && i < scope.store->by_age.count; i++) {
        const struct run *run = scope.store->by_age.items[i];
        if (!run_was_live_since(run, scope.since_ns) || !run_is_of_team(run, scope.team))
            continue;
        const struct part_list *attempts = &run->parts[PART_ATTEMPT],
                               *diagnoses = &run->parts[PART_DIAGNOSIS];
        for (size_t j = 0; j < attempts->count; j++)
            for (const char *name = attempts->items[j]->text; *name;
                 name += strcspn(name, "\n") + 1)
                count_run_on(&by_name, run, name, strcspn(name, "\n"));
        for (size_t j = 0; j < diagnoses->count; j++)
            count_run_on(&by_name, run, diagnoses->items[j]->text,
                         strlen(diagnoses->items[j]->text));
    }
    free(by_name.slots);
}

struct node_tally *tally_nodes(struct tally_scope scope, struct arena *arena, size_t *count)
{
    AUTO_BUF struct buf list = {0};
    list_blames(&list, scope);
    struct blame *blames = (void *)buf_text(&list);
    size_t blame_count = list.size / sizeof *blames;
    qsort(blames, blame_count, sizeof *blames, compare_blames);

    struct node_tally *nodes = arena_array(arena, blame_count, sizeof *nodes);
    *count = 0;
    for (size_t i = 0; i < blame_count; i++) {
        const struct part *diagnosis = blames[i].diagnosis;
        bool is_new = !i || strcmp(diagnosis->text, blames[i - 1].diagnosis->text) != 0;
        struct node_tally *node = &nodes[(*count += is_new) - 1];
        node->node = diagnosis->text;
        node->jobs_blamed += is_new || blames[i].run_index != blames[i - 1].run_index;
        node->kinds |= UINT64_C(1) << diagnosis->status;
        if (blames[i].time_ns > node->last_ns)
            node->last_ns = blames[i].time_ns;
    }
    count_jobs_run(scope, nodes, *count);
    qsort(nodes, *count, sizeof *nodes, compare_nodes);
    return nodes;
}

static int compare_namespaces(const void *left, const void *right)
{
    const struct namespace_tally *a = left, *b = right;
    return a->runs != b->runs ? COMPARE(b->runs, a->runs) : strcmp(a->namespace, b->namespace);
}

struct namespace_tally *tally_namespaces(struct tally_scope scope, struct arena *arena,
                                         size_t *count)
{
    struct table by_term = {0};
    uint64_t none = term_of(TERM_NAMESPACE, "");
    AUTO_BUF struct buf list = {0};
    for (size_t i = 0; i < scope.store->by_age.count; i++) {
        const struct run *run = scope.store->by_age.items[i];
        const struct part *record = run_part(run, PART_RUN), *origin = run_part(run, PART_ORIGIN);
        if (!record || !run_is_of_team(run, scope.team))
            continue;
        uint64_t term = origin ? run->namespace_term : none;
        struct namespace_tally *row = table_get(&by_term, 0, term);
        if (!row) {
            row = arena_alloc(arena, sizeof *row);
            row->namespace = origin ? origin->text : "";
            table_put(&by_term, 0, term, row);
            buf_add(&list, &row, sizeof row);
        }
        const struct part *latest = part_has_ended(record) ? NULL : run_latest_diagnosis(run);
        row->runs++;
        row->runs_in_status[record->status]++;
        row->stalled += latest && latest->state == DIAGNOSIS_STATE(STALLED);
        row->has_pushed_runs |= origin && origin->is_pushed;
    }
    *count = by_term.count;
    free(by_term.slots);
    struct namespace_tally *rows = arena_array(arena, *count, sizeof *rows),
                           **found = (void *)buf_text(&list);
    for (size_t i = 0; i < *count; i++)
        rows[i] = *found[i];
    qsort(rows, *count, sizeof *rows, compare_namespaces);
    return rows;
}

bool tally_has_pushed_runs(const struct namespace_tally *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (rows[i].has_pushed_runs)
            return true;
    return false;
}

struct outcome_table {
    struct outcome_tally *rows;
    size_t count;
    struct arena *arena;
};

/* Counts the run in its row, if that exists. Otherwise says how many rows its namespace has. */
static bool count_in_row(struct outcome_table *table, const struct outcome_tally *key,
                         size_t *neighbours)
{
    *neighbours = 0;
    for (struct outcome_tally *row = table->rows; row < table->rows + table->count; row++) {
        if (row->namespace_term != key->namespace_term)
            continue;
        ++*neighbours;
        if (row->job_term == key->job_term && row->outcome == key->outcome &&
            row->kind == key->kind) {
            row->runs++;
            return true;
        }
    }
    return false;
}

static void count_outcome(struct outcome_table *table, const struct run *run, int outcome, int kind)
{
    const struct part *record = run_part(run, PART_RUN);
    struct outcome_tally row = {.namespace = run_part(run, PART_ORIGIN)->text,
                                .outcome = outcome,
                                .kind = kind,
                                .runs = 1,
                                .namespace_term = run->namespace_term,
                                .job_term = part_term(record, 0)};
    size_t neighbours;
    if (count_in_row(table, &row, &neighbours))
        return;
    const char *name = NULL;
    if (neighbours < MOST_JOBS_PER_NAMESPACE && table->count < MOST_OUTCOME_ROWS)
        name = ((RunRecord *)part_unpack(record, table->arena))->name;
    if (name && strlen(name) <= MAX_ID_BYTES) {
        row.job = name;
    } else {
        row.job = OTHERS;
        row.job_term = term_of(TERM_NAME, OTHERS);
        if (count_in_row(table, &row, &neighbours))
            return;
    }
    if (table->count >= MOST_OUTCOME_ROWS) {
        row.namespace = OTHERS;
        row.namespace_term = term_of(TERM_NAMESPACE, OTHERS);
        if (count_in_row(table, &row, &neighbours) ||
            table->count == MOST_OUTCOME_ROWS + MOST_CATCH_ALL_ROWS)
            return;
    }
    table->rows[table->count++] = row;
}

/* A failure counts even if the job has gone on to another attempt, and whatever came of that. */
static void count_run(struct outcome_table *table, const struct run *run, uint64_t since_ns,
                      bool wants_bad_news)
{
    AUTO_ARENA struct arena arena = {0};
    const Collected *collected =
        ((Origin *)part_unpack(run_part(run, PART_ORIGIN), &arena))->collected;
    int outcome = collected->outcome_ns >= since_ns ? (int)collected->outcome : 0;
    if (wants_bad_news && (collected->failure_ns >= since_ns || outcome == OUTCOME(FAILED)))
        count_outcome(table, run, OUTCOME(FAILED),
                      (int)(collected->failure_kind ? collected->failure_kind : KIND(UNKNOWN)));
    if (outcome && outcome != OUTCOME(FAILED) && wants_bad_news == (outcome == OUTCOME(SILENT)))
        count_outcome(table, run, outcome, 0);
}

struct outcome_tally *tally_outcomes(const struct store *store, uint64_t since_ns,
                                     struct arena *arena, size_t *count)
{
    struct outcome_table table = {
        arena_array(arena, MOST_OUTCOME_ROWS + MOST_CATCH_ALL_ROWS, sizeof *table.rows), 0, arena};
    /* Bad news has the first claim to a row of its own. */
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = store->by_age.count; i-- > 0;) {
            const struct run *run = store->by_age.items[i];
            if (run_is_pushed(run) && run_part(run, PART_ORIGIN)->time_ns >= since_ns &&
                run_part(run, PART_RUN))
                count_run(&table, run, since_ns, pass == 0);
        }
    }
    *count = table.count;
    return table.rows;
}
