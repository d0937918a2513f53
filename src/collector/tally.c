#include "collector/tally.h"

#include <assert.h>
#include <stdlib.h>

#include "base/limits.h"
#include "diagnosis/messages.h"
#include "runs/origin.h"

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

static void list_blames(struct buf *blames, const struct store *store, uint64_t since_ns)
{
    for (size_t i = 0; i < store->by_age.count; i++) {
        const struct run *run = store->by_age.items[i];
        for (size_t j = 0; j < run->parts[PART_DIAGNOSIS].count; j++) {
            const struct part *diagnosis = run->parts[PART_DIAGNOSIS].items[j];
            struct blame blame = {diagnosis, i,
                                  diagnosis->time_ns ? diagnosis->time_ns : run->start_ns};
            if (diagnosis->status && *diagnosis->text && blame.time_ns >= since_ns)
                buf_add(blames, &blame, sizeof blame);
        }
    }
}

struct node_tally *tally_nodes(const struct store *store, uint64_t since_ns, struct arena *arena,
                               size_t *count)
{
    AUTO_BUF struct buf list = {0};
    list_blames(&list, store, since_ns);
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
    qsort(nodes, *count, sizeof *nodes, compare_nodes);
    return nodes;
}

static int compare_namespaces(const void *left, const void *right)
{
    const struct namespace_tally *a = left, *b = right;
    return a->runs != b->runs ? COMPARE(b->runs, a->runs) : strcmp(a->namespace, b->namespace);
}

struct namespace_tally *tally_namespaces(const struct store *store, struct arena *arena,
                                         size_t *count)
{
    /* An open hash table, which is never more than half full. */
    struct slot {
        uint64_t term;
        size_t number; /* of its row, from 1 */
    };
    size_t slot_count = 2 * store->by_age.count + 1;
    AUTO_FREE struct slot *slots = xcalloc(slot_count, sizeof *slots);
    AUTO_BUF struct buf rows = {0};
    uint64_t none = term_of(TERM_NAMESPACE, "");
    *count = 0;
    for (size_t i = 0; i < store->by_age.count; i++) {
        const struct run *run = store->by_age.items[i];
        const struct part *record = run_part(run, PART_RUN), *origin = run_part(run, PART_ORIGIN);
        if (!record)
            continue;
        uint64_t term = origin ? run->namespace_term : none;
        size_t at = term % slot_count;
        while (slots[at].number && slots[at].term != term)
            at = (at + 1) % slot_count;
        if (!slots[at].number) {
            struct namespace_tally fresh = {.namespace = origin ? origin->text : ""};
            buf_add(&rows, &fresh, sizeof fresh);
            slots[at] = (struct slot){term, ++*count};
        }
        struct namespace_tally *row = (struct namespace_tally *)rows.data + slots[at].number - 1;
        assert(rows.data);
        row->runs++;
        row->runs_in_status[record->status]++;
        row->has_pushed_runs |= origin && origin->is_pushed;
    }
    struct namespace_tally *sorted =
        memcpy(arena_alloc(arena, rows.size), buf_text(&rows), rows.size);
    qsort(sorted, *count, sizeof *sorted, compare_namespaces);
    return sorted;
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
