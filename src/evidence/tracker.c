#include "evidence/tracker.h"

#include <stdlib.h>

#include "base/clock.h"
#include "diagnosis/evidence.h"
#include "evidence/process_table.h"

/* An observer reports each second, so this is a few reports missed. */
#define MUTE_AFTER (3 * SECOND)
#define SHORTEST_WINDOW (8 * SECOND)
#define SHORTEST_INTERVAL (40 * MILLISECOND)
#define LONGEST_INTERVAL (200 * MILLISECOND)
/* A longer gap between ticks means that we were suspended along with the job. */
#define LONGEST_TICK (3 * SECOND)

enum { QUARTERS = 4, LOOKS_PER_WINDOW = 300, PATIENCE_FACTOR = 3 };

struct tally {
    uint64_t ticks, waiting_ticks;
};

struct tracked {
    pid_t pid;
    struct kept observation;
    struct kept shown; /* the Process that the evidence has, or none if it is no rank */
    uint64_t heard_at, moved_at, active_at, quarter_began_at;
    uint64_t gone_ns;
    struct tally quarters[QUARTERS + 1]; /* the one that is filling comes first */
    size_t full_quarters;
};

struct tracker {
    struct tracked items[MAX_PROCESSES_LISTED]; /* in the order in which they were first heard */
    size_t count;
    uint64_t patience, window;
    uint64_t began_at, ticked_at, printed_at, output_bytes;
    uint64_t last_pause; /* the last that was overdue, as long as it has been seen to last */
    bool has_failed, has_no_counts, was_heard;
    bool has_trained_alone; /* some process did, without joining any world */
    bool is_own_world;
};

struct tracker *tracker_new(uint64_t stall_after, uint64_t now)
{
    struct tracker *tracker = xcalloc(1, sizeof *tracker);
    tracker->patience = stall_after;
    tracker->window = stall_after > SHORTEST_WINDOW ? stall_after : SHORTEST_WINDOW;
    tracker->began_at = tracker->ticked_at = tracker->printed_at = now;
    return tracker;
}

static void forget(struct tracker *tracker, struct tracked *one)
{
    kept_set(&one->observation, NULL);
    kept_set(&one->shown, NULL);
    memmove(one, one + 1, (size_t)(tracker->items + --tracker->count - one) * sizeof *one);
}

void tracker_free(struct tracker *tracker)
{
    while (tracker && tracker->count)
        forget(tracker, &tracker->items[tracker->count - 1]);
    free(tracker);
}

static struct tracked *find_or_add(struct tracker *tracker, pid_t pid, uint64_t now)
{
    for (size_t i = 0; i < tracker->count; i++)
        if (tracker->items[i].pid == pid && !tracker->items[i].gone_ns)
            return &tracker->items[i];
    if (tracker->count == MAX_PROCESSES_LISTED)
        return NULL;
    tracker->items[tracker->count] =
        (struct tracked){.pid = pid, .moved_at = now, .active_at = now, .quarter_began_at = now};
    return &tracker->items[tracker->count++];
}

static void count_waits(const struct tracker *tracker, struct tracked *one,
                        const Observation *observation, uint64_t now)
{
    one->quarters[0].ticks += observation->ticks;
    one->quarters[0].waiting_ticks += observation->waiting_ticks;
    /* One long pause makes no straggler. */
    bool starts_over =
        !observation->moves || !observation->ticks || now - one->moved_at >= tracker->window / 2;
    if (!starts_over && now - one->quarter_began_at < tracker->window / QUARTERS)
        return;
    memmove(one->quarters + 1, one->quarters, QUARTERS * sizeof *one->quarters);
    one->quarters[0] = (struct tally){0};
    one->quarter_began_at = now;
    one->full_quarters = starts_over ? 0 : one->full_quarters + 1;
}

struct observer_orders tracker_take(struct tracker *tracker, pid_t pid,
                                    const Observation *observation, uint64_t now)
{
    uint64_t interval = tracker->window / LOOKS_PER_WINDOW;
    struct observer_orders orders = {LONGEST_INTERVAL, false};
    struct tracked *one = find_or_add(tracker, pid, now);
    if (!one)
        return orders;
    const Observation *last = one->observation.message;
    if (last && (last->moves != observation->moves || last->has_joined != observation->has_joined))
        one->moved_at = one->active_at = now;
    if (last && last->activity != observation->activity)
        one->active_at = now;
    one->heard_at = now;
    tracker->was_heard = true;
    tracker->has_trained_alone |=
        observation->has_trained && !observation->has_joined && !observation->world_size;
    count_waits(tracker, one, observation, now);
    kept_set(&one->observation, observation);

    if (observation->is_candidate && !HAS(observation, rank))
        orders.interval = SHORTEST_INTERVAL;
    else if (observation->has_joined && interval < LONGEST_INTERVAL)
        orders.interval = interval > SHORTEST_INTERVAL ? interval : SHORTEST_INTERVAL;
    /* It is asked a little ahead, so that the sample is here when it is due. */
    orders.wants_sample =
        observation->is_candidate &&
        (tracker->has_failed || now - one->moved_at + 2 * SECOND >= tracker->patience);
    return orders;
}

static bool claim_same_place(const Observation *a, const Observation *b)
{
    if (HAS(a, rank) && HAS(b, rank))
        return a->rank == b->rank;
    return HAS(a, local_rank) && HAS(b, local_rank) && a->local_rank == b->local_rank;
}

/* A launcher that restarts its workers, or a script's next program, takes the same rank again. */
static bool has_replaced(const struct tracked *other, const struct tracked *gone)
{
    const Observation *theirs = other->observation.message, *mine = gone->observation.message;
    if (!claim_same_place(mine, theirs))
        return false;
    if (!other->gone_ns)
        return other->shown.message;
    return !theirs->moves != !mine->moves ? theirs->moves : other > gone;
}

/* Until it joins, a process has only variables to show, which its wrappers and helpers share. */
static bool overshadows(const struct tracked *other, const struct tracked *one)
{
    const Observation *theirs = other->observation.message, *mine = one->observation.message;
    bool has_left_group = one->shown.message && mine->moves;
    if (other->gone_ns || mine->has_joined || has_left_group)
        return false;
    bool is_kin = mine->parent == (uint32_t)other->pid || theirs->parent == (uint32_t)one->pid;
    if (theirs->has_joined)
        return is_kin || claim_same_place(mine, theirs);
    return other < one && claim_same_place(mine, theirs);
}

static bool is_rank(const struct tracker *tracker, const struct tracked *one)
{
    for (const struct tracked *other = tracker->items; other < tracker->items + tracker->count;
         other++) {
        const Observation *theirs = other->observation.message;
        if (other != one && theirs->is_candidate &&
            (one->gone_ns ? has_replaced(other, one) : overshadows(other, one)))
            return false;
    }
    const Observation *mine = one->observation.message;
    return mine->is_candidate || (one->shown.message && mine->moves);
}

static uint32_t percent_of(struct tally tally)
{
    return tally.ticks ? (uint32_t)(100 * tally.waiting_ticks / tally.ticks) : 0;
}

static void describe_waits(const struct tracked *one, Process *process)
{
    struct tally whole = {0};
    process->least_waiting_percent = 100;
    for (size_t i = 1; i <= QUARTERS; i++) {
        whole.ticks += one->quarters[i].ticks;
        whole.waiting_ticks += one->quarters[i].waiting_ticks;
        if (percent_of(one->quarters[i]) < process->least_waiting_percent)
            process->least_waiting_percent = percent_of(one->quarters[i]);
    }
    SET(process, waiting_percent, percent_of(whole));
}

static void describe_pause(struct tracker *tracker, const struct tracked *one, Process *process,
                           const struct tracker_tick *tick)
{
    const Observation *observation = one->observation.message;
    const Process *shown = one->shown.message;
    uint64_t pause = tick->now - one->moved_at;
    bool is_mute = tick->now - one->heard_at >= MUTE_AFTER;
    if (!is_mute && (tracker->has_failed || pause >= tracker->patience))
        process->sample = observation->sample;
    if (pause < tracker->patience || (!is_mute && !process->sample))
        return;
    /* A pause before the first collective is start-up, and says nothing of later pauses. */
    if (observation->moves)
        tracker->last_pause = pause;
    process->is_mute = is_mute;
    process->still_since_ns =
        shown && shown->still_since_ns ? shown->still_since_ns : tick->wall_time - pause;
    process->is_idle = tick->now - one->active_at >= tracker->patience &&
                       tick->now - tracker->printed_at >= tracker->patience;
}

/* A process that computes has another stack each time, and any one of them will do. */
static void keep_stack_of_busy(Process *process, const Process *shown, Sample *copy)
{
    if (!process->sample || process->is_idle || !shown || !shown->sample ||
        shown->sample->is_waiting != process->sample->is_waiting)
        return;
    *copy = *process->sample;
    copy->stack = shown->sample->stack;
    copy->n_stack = shown->sample->n_stack;
    copy->is_elsewhere = shown->sample->is_elsewhere;
    process->sample = copy;
}

static enum tracker_change show(struct tracker *tracker, struct tracked *one,
                                const struct tracker_tick *tick)
{
    const Observation *observation = one->observation.message;
    const Process *shown = one->shown.message;
    Process process = ROLLCALL__V1__PROCESS__INIT;
    process.pid = (uint32_t)one->pid;
    process.gone_ns = one->gone_ns;
    process.is_observed = true;
    process.has_joined = observation->has_joined;
    process.world_size = observation->world_size;
    process.uses_gpu = observation->uses_gpu;
    process.hides_waits = observation->hides_waits;
    process.gpu_ids = observation->gpu_ids;
    process.n_gpu_ids = observation->n_gpu_ids;
    SET_IF(&process, rank, HAS(observation, rank), observation->rank);
    SET_IF(&process, local_rank, HAS(observation, local_rank), observation->local_rank);
    /* A rank that has left its group is still that rank, whatever its variables say. */
    if (shown && observation->moves && !observation->has_joined && HAS(shown, rank))
        SET(&process, rank, shown->rank);
    if (!one->gone_ns)
        describe_pause(tracker, one, &process, tick);
    else if (shown)
        process.sample = shown->sample;
    if (!one->gone_ns && one->full_quarters >= QUARTERS && tick->now - one->heard_at < MUTE_AFTER)
        describe_waits(one, &process);
    Sample sample;
    keep_stack_of_busy(&process, shown, &sample);
    if (messages_equal(shown, &process))
        return TRACKER_SAME;
    bool is_urgent = !shown || shown->still_since_ns || process.still_since_ns || process.sample ||
                     shown->has_joined != process.has_joined ||
                     shown->world_size != process.world_size ||
                     HAS(shown, waiting_percent) != HAS(&process, waiting_percent);
    kept_set(&one->shown, &process);
    return is_urgent ? TRACKER_URGENT : TRACKER_CHANGED;
}

static size_t count_in_world(const struct tracker *tracker, uint32_t world_size)
{
    bool is_here[MAX_PROCESSES_LISTED] = {0};
    size_t count = 0;
    for (const struct tracked *one = tracker->items; one < tracker->items + tracker->count; one++) {
        const Process *shown = one->shown.message;
        if (!shown || shown->world_size != world_size || shown->rank >= COUNT_OF(is_here))
            continue;
        count += !is_here[shown->rank];
        is_here[shown->rank] = true;
    }
    return count;
}

/* Whether the command trains, and every rank of its worlds is one of its own processes. */
static bool is_own_world(const struct tracker *tracker)
{
    bool trains = tracker->has_trained_alone;
    for (const struct tracked *one = tracker->items; one < tracker->items + tracker->count; one++) {
        const Process *shown = one->shown.message;
        if (!shown || (!shown->has_joined && !shown->world_size))
            continue;
        if (!shown->world_size || count_in_world(tracker, shown->world_size) < shown->world_size)
            return false;
        trains = true;
    }
    return trains;
}

static void skip_time(struct tracker *tracker, uint64_t now)
{
    for (struct tracked *one = tracker->items; one < tracker->items + tracker->count; one++)
        one->heard_at = one->moved_at = one->active_at = now;
}

enum tracker_change tracker_tick(struct tracker *tracker, const struct tracker_tick *tick)
{
    if (tick->now - tracker->ticked_at > LONGEST_TICK)
        skip_time(tracker, tick->now);
    tracker->ticked_at = tick->now;
    if (tracker->output_bytes != tick->output_bytes)
        tracker->printed_at = tick->now;
    tracker->output_bytes = tick->output_bytes;

    bool has_no_counts = !tracker->was_heard && tick->now - tracker->began_at >= tracker->patience;
    enum tracker_change change =
        has_no_counts == tracker->has_no_counts ? TRACKER_SAME : TRACKER_URGENT;
    tracker->has_no_counts = has_no_counts;
    for (struct tracked *one = tracker->items; one < tracker->items + tracker->count; one++)
        if (!one->gone_ns && !tick->is_alive(one->pid))
            one->gone_ns = tick->wall_time;
    for (size_t i = tracker->count; i-- > 0;) {
        struct tracked *one = &tracker->items[i];
        const Observation *observation = one->observation.message;
        bool has_worked = observation->has_joined || observation->moves || HAS(observation, rank);
        enum tracker_change its = one->shown.message ? TRACKER_URGENT : TRACKER_SAME;
        if ((!one->gone_ns || has_worked) && is_rank(tracker, one))
            its = show(tracker, one, tick);
        else if (one->gone_ns)
            forget(tracker, one);
        else
            kept_set(&one->shown, NULL);
        change = its > change ? its : change;
    }
    bool was_own_world = tracker->is_own_world;
    tracker->is_own_world = is_own_world(tracker);
    return tracker->is_own_world == was_own_world ? change : TRACKER_URGENT;
}

bool tracker_stands_still(const struct tracker *tracker, uint64_t now, uint64_t span)
{
    bool has_rank = false;
    for (const struct tracked *one = tracker->items; one < tracker->items + tracker->count; one++) {
        const Process *shown = one->shown.message;
        if (one->gone_ns || !shown || !shown->has_joined)
            continue;
        if (now - one->moved_at < span)
            return false;
        has_rank = true;
    }
    return has_rank;
}

bool tracker_is_own_world(const struct tracker *tracker)
{
    return tracker->is_own_world;
}

void tracker_note_failure(struct tracker *tracker, bool has_failed)
{
    tracker->has_failed = has_failed;
}

void tracker_note_recovery(struct tracker *tracker)
{
    if (PATIENCE_FACTOR * tracker->last_pause > tracker->patience)
        tracker->patience = PATIENCE_FACTOR * tracker->last_pause;
}

void tracker_describe(const struct tracker *tracker, Evidence *evidence, struct arena *arena)
{
    evidence->has_no_counts = tracker->has_no_counts;
    evidence->is_own_world = tracker->is_own_world;
    for (const struct tracked *one = tracker->items; one < tracker->items + tracker->count; one++) {
        if (!one->shown.message)
            continue;
        Process *process = arena_alloc(arena, sizeof *process);
        *process = *(const Process *)one->shown.message;
        process_table_add_observed(evidence, process, arena);

        const Observation *observation = one->observation.message;
        if (observation->n_versions > evidence->n_versions) {
            evidence->versions = observation->versions;
            evidence->n_versions = observation->n_versions;
        }
    }
}
