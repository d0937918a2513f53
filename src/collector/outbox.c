#include "outbox.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/random.h"
#include "base/text.h"
#include "collector/merge.h"
#include "push_body.h"
#include "runs/origin.h"

/* Changes that come close together share a push. */
#define SHORTEST_GAP (250 * MILLISECOND)
/* A chief that has restarted learns the job's uid from its members within this time. */
#define UID_PATIENCE (2 * SECOND)

enum { INTERVALS_PER_SERIES = 4, RAY_ID_DIGITS = 32, KEPT_ID_BYTES = 100 };

/* What one look over the runs goes by. */
struct survey {
    struct outbox *outbox;
    struct execution job;
    uint64_t now, interval;
    struct arena arena;
};

void outbox_init(struct outbox *outbox, const struct pusher_parts *parts)
{
    *outbox = (struct outbox){.parts = *parts, .id = random_number() | 1, .began_ns = clock_wall()};
}

void outbox_free(struct outbox *outbox)
{
    free(outbox->run_id);
}

static bool is_jobs_run(const struct survey *survey, const struct run *run)
{
    return survey->job.is_chief &&
           text_equal(run->id, membership_run_id(survey->outbox->parts.membership));
}

/* A chief makes the same uid from its instance when the first attempt begins. */
static const char *job_uid(struct survey *survey)
{
    if (survey->job.uid || !survey->job.chief_instance)
        return survey->job.uid;
    return arena_printf(&survey->arena, "%014" PRIx64, survey->job.chief_instance);
}

/* Ray's ids are unique. One that a person chose may be in use all over the cluster. */
static const char *id_on_collector(struct survey *survey, const struct run *run)
{
    if (is_jobs_run(survey, run))
        return job_uid(survey);
    if (strlen(run->id) == RAY_ID_DIGITS && !run->id[strspn(run->id, "0123456789abcdef")])
        return run->id;
    AUTO_BUF struct buf name = {0};
    if (strlen(run->id) <= KEPT_ID_BYTES && text_is_plain(run->id))
        buf_printf(&name, "%s-", run->id);
    const char *namespace = identity_namespace(survey->outbox->parts.identity);
    const char *key = arena_printf(&survey->arena, "%s/%s/%" PRIu64, namespace ? namespace : "",
                                   run->id, run->start_ns);
    return arena_printf(&survey->arena, "%s%016" PRIx64, buf_text(&name),
                        text_hash(key, strlen(key)));
}

static uint64_t target_of(struct survey *survey, const struct run *run)
{
    if (!is_jobs_run(survey, run))
        return run->start_ns;
    return text_hash(job_uid(survey), strlen(job_uid(survey))) ^ survey->job.chief_instance;
}

static bool has_news(const struct run *run)
{
    static const enum part_kind kinds[] = {PART_RUN, PART_ATTEMPT, PART_HISTORY, PART_DIAGNOSIS};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (run->parts[kinds[i]].changed > run->push.revision)
            return true;
    return false;
}

static bool has_progress(const struct run *run)
{
    return run->parts[PART_PROGRESS].changed > run->push.revision ||
           run->parts[PART_SERIES].changed > run->push.series_revision;
}

/* A run with a diagnosis is some job's own, and that job's chief pushes it under the job's uid. */
static bool is_ours_to_push(const struct survey *survey, const struct run *run)
{
    const struct part *record = run_part(run, PART_RUN);
    if (!record || !record->status || run_is_pushed(run))
        return false;
    return is_jobs_run(survey, run) ? !survey->job.unrecorded_verdict : !run_latest_diagnosis(run);
}

static uint64_t due_time(struct survey *survey, struct run *run)
{
    const struct outbox *outbox = survey->outbox;
    struct push_state *state = &run->push;
    if (!is_ours_to_push(survey, run))
        return NEVER;
    if (state->target != target_of(survey, run))
        *state = (struct push_state){.target = target_of(survey, run)};
    if (state->refused_at)
        return outbox->is_stopping ? NEVER : state->refused_at + survey->interval;
    bool is_behind = !state->base_sequence || has_news(run);
    if (outbox->is_stopping)
        return is_behind || has_progress(run) ? 0 : NEVER;

    uint64_t uid_due = outbox->chief_seen_at + UID_PATIENCE;
    if (is_jobs_run(survey, run) && !survey->job.uid && survey->now < uid_due)
        return uid_due;
    uint64_t gap = SHORTEST_GAP < survey->interval ? SHORTEST_GAP : survey->interval;
    if (is_behind)
        return state->pushed_at + gap;
    return run_is_live(run) || has_progress(run) ? state->pushed_at + survey->interval : NEVER;
}

static struct push_contents contents_for(struct survey *survey, const char *id, bool is_of_job)
{
    struct outbox *outbox = survey->outbox;
    Origin *origin = arena_alloc(&survey->arena, sizeof *origin);
    *origin = origin_for(outbox->parts.labelled, id, identity_namespace(outbox->parts.identity));
    Push push = ROLLCALL__V1__PUSH__INIT;
    push.run_id = (char *)id;
    push.source = is_of_job ? survey->job.chief_instance : outbox->id;
    push.source_began_ns = is_of_job ? outbox->chief_began_ns : outbox->began_ns;
    push.sequence = ++outbox->sequence;
    push.interval_ns = survey->interval;
    push.continues_attempts = is_of_job && survey->job.continues_attempts;
    push.stands_alone = is_of_job && outbox->parts.stands_alone;
    return (struct push_contents){push, origin, clock_wall()};
}

static void list_members_left(struct survey *survey, Push *push)
{
    struct error ignored;
    const struct roster *roster = membership_roster(survey->outbox->parts.membership, &ignored);
    push->members_left = arena_array(&survey->arena, roster->expected, sizeof *push->members_left);
    for (uint32_t rank = 1; rank < roster->expected; rank++)
        if (membership_is_at_work(survey->outbox->parts.membership, rank))
            push->members_left[push->n_members_left++] = rank;
}

static void write_run(struct survey *survey, const struct run *run, struct buf *body)
{
    struct outbox *outbox = survey->outbox;
    struct push_state state = run->push;
    struct push_contents contents =
        contents_for(survey, id_on_collector(survey, run), is_jobs_run(survey, run));
    contents.push.base_sequence = state.base_sequence;
    if (is_jobs_run(survey, run) && outbox->is_stopping)
        list_members_left(survey, &contents.push);
    bool is_whole = !state.base_sequence;
    bool sends_series =
        is_whole || outbox->is_stopping || !run_is_live(run) || !state.series_pushed_at ||
        survey->now >= state.series_pushed_at + INTERVALS_PER_SERIES * survey->interval;
    uint64_t series_since = is_whole ? 0 : sends_series ? state.series_revision : NEVER;
    outbox->was_trimmed =
        !push_body_of_run(body, &contents, run, is_whole ? 0 : state.revision, series_since);

    state.revision = outbox->parts.store->revision;
    state.pushed_at = survey->now;
    state.refused_at = 0;
    if (sends_series) {
        state.series_revision = state.revision;
        state.series_pushed_at = run->parts[PART_SERIES].count ? survey->now : 0;
    }
    outbox->state_if_taken = state;
    outbox->was_whole = is_whole;
    replace_text(&outbox->run_id, run->id);
}

/* All members reach much the same verdict. A few speak for them, and a cause speaks for itself. */
static bool speaks_for_job(const struct placement *placement, const Diagnosis *verdict)
{
    size_t rank = placement->rank;
    return !(rank & (rank - 1)) || rank == placement->expected - 1 ||
           (verdict->cause && HAS(verdict->cause, member) && verdict->cause->member == rank);
}

static bool write_verdict(struct survey *survey, struct buf *body)
{
    struct outbox *outbox = survey->outbox;
    const struct membership *membership = outbox->parts.membership;
    const Diagnosis *verdict = survey->job.unrecorded_verdict;
    if (!verdict || !job_uid(survey) || !speaks_for_job(membership_placement(membership), verdict))
        return false;
    outbox->verdict = text_hash(verdict->summary, strlen(verdict->summary)) + verdict->attempt;
    if (outbox->verdict == outbox->delivered_verdict)
        return false;
    struct push_contents contents = contents_for(survey, job_uid(survey), true);
    contents.push.is_verdict = true;
    push_body_of_verdict(body, &contents, membership_run_id(membership), verdict);
    outbox->was_trimmed = false;
    replace_text(&outbox->run_id, NULL);
    return true;
}

static bool write_farewell(struct survey *survey, struct buf *body)
{
    struct outbox *outbox = survey->outbox;
    if (!survey->job.has_outlived_chief || !job_uid(survey) || outbox->has_said_farewell)
        return false;
    struct push_contents contents = contents_for(survey, job_uid(survey), true);
    contents.push.farewell_of = (uint32_t)membership_placement(outbox->parts.membership)->rank;
    push_body_of_head(body, &contents);
    outbox->verdict = 0;
    outbox->was_trimmed = false;
    replace_text(&outbox->run_id, NULL);
    return true;
}

static uint64_t write_next(struct survey *survey, struct buf *body)
{
    if (write_verdict(survey, body) || write_farewell(survey, body))
        return 0;
    const struct run_list *runs = &survey->outbox->parts.store->by_age;
    const struct run *first = NULL;
    uint64_t earliest = NEVER;
    for (size_t i = runs->count; i-- > 0;) {
        uint64_t due = due_time(survey, runs->items[i]);
        /* A backlog of old runs must not hold up the job's own. */
        bool has_priority = due <= survey->now && is_jobs_run(survey, runs->items[i]);
        if (due < earliest || has_priority) {
            first = runs->items[i];
            earliest = has_priority ? 0 : due;
        }
    }
    if (first && earliest <= survey->now)
        write_run(survey, first, body);
    return earliest;
}

uint64_t outbox_next(struct outbox *outbox, struct buf *body)
{
    uint64_t interval = outbox->parts.interval;
    struct survey survey = {.outbox = outbox,
                            .job = membership_execution(outbox->parts.membership),
                            .now = clock_steady(),
                            .interval = interval < LONGEST_INTERVAL ? interval : LONGEST_INTERVAL};
    if (outbox->chief_instance != survey.job.chief_instance) {
        outbox->chief_instance = survey.job.chief_instance;
        outbox->chief_began_ns = clock_wall();
        outbox->chief_seen_at = survey.now;
    }
    uint64_t due = write_next(&survey, body);
    arena_free(&survey.arena);
    return due;
}

void outbox_stop(struct outbox *outbox)
{
    const struct store *store = outbox->parts.store;
    struct run *own = store_find(store, membership_run_id(outbox->parts.membership));
    outbox->is_stopping = true;
    for (size_t i = 0; i < store->by_id.count; i++)
        store->by_id.items[i]->push.refused_at = 0;
    if (own)
        own->push.base_sequence = 0;
}

/* NULL for a verdict, and if the run has gone or been made anew meanwhile. */
static struct push_state *state_of_sent(const struct outbox *outbox)
{
    struct run *run = outbox->run_id ? store_find(outbox->parts.store, outbox->run_id) : NULL;
    return run && run->push.target == outbox->state_if_taken.target ? &run->push : NULL;
}

void outbox_note_taken(struct outbox *outbox, uint64_t sequence)
{
    struct push_state *state = state_of_sent(outbox);
    if (!sequence || !outbox->run_id) {
        outbox_note_refused(outbox, false);
    } else if (state) {
        *state = outbox->state_if_taken;
        state->base_sequence = sequence;
    }
}

void outbox_note_refused(struct outbox *outbox, bool needs_whole)
{
    struct push_state *state = state_of_sent(outbox);
    if (!outbox->run_id && outbox->verdict)
        outbox->delivered_verdict = outbox->verdict;
    outbox->has_said_farewell |= !outbox->run_id && !outbox->verdict;
    if (state && needs_whole)
        state->base_sequence = 0;
    if (state)
        state->refused_at = needs_whole && !outbox->was_whole ? 0 : clock_steady();
}
