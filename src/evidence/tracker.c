#include "evidence/tracker.h"

#include <stdlib.h>

#include "base/clock.h"
#include "diagnosis/evidence.h"
#include "evidence/exceptions.h"
#include "evidence/process_table.h"
#include "evidence/waits.h"
#include "lone_exits.h"

/* An observer reports each second, so this is a few reports missed. */
#define MUTE_AFTER (3 * SECOND)
#define SHORTEST_WINDOW (8 * SECOND)
#define SHORTEST_INTERVAL (40 * MILLISECOND)
#define LONGEST_INTERVAL (200 * MILLISECOND)
/* A longer gap between ticks means that we were suspended along with the job. */
#define LONGEST_TICK (3 * SECOND)

/* The line that a rank prints after its last collective is no sign of further work. */
#define AFTERMATH_OF_MOVE (1500 * MILLISECOND)

enum { LOOKS_PER_WINDOW = 300, PATIENCE_FACTOR = 3 };

struct tracked {
    pid_t pid;
    struct kept observation;
    struct kept shown; /* the Process that the evidence has, or none if it is no rank */
    uint64_t heard_at, moved_at, active_at, worked_at, found_still_at, longest_pause;
    uint64_t first_heard_ns, heard_ns, raised_ns, gone_ns;
    uint64_t moved_after_ns; /* its counts have moved at some time since this */
    struct waits waits;
};

struct tracker {
    struct tracked items[MAX_PROCESSES_LISTED]; /* in the order in which they were first heard */
    size_t count;
    uint64_t patience, window;
    uint64_t began_at, ticked_at, printed_at, output_bytes;
    uint64_t last_pause; /* the last that was overdue, as long as it has been seen to last */
    bool has_failed, has_no_counts, was_heard;
    bool has_trained_alone; /* some process did, without joining any world */
    bool is_own_world, has_recovered, has_successors;
    struct kept recovered_from;
    struct lone_exits lone_exits;
};

struct tracker *tracker_new(uint64_t stall_after)
{
    struct tracker *tracker = xcalloc(1, sizeof *tracker);
    tracker->patience = stall_after;
    tracker->window = stall_after > SHORTEST_WINDOW ? stall_after : SHORTEST_WINDOW;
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
    if (!tracker)
        return;
    while (tracker->count)
        forget(tracker, &tracker->items[tracker->count - 1]);
    kept_set(&tracker->recovered_from, NULL);
    lone_exits_free(&tracker->lone_exits);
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
        (struct tracked){.pid = pid, .moved_at = now, .active_at = now, .heard_at = now};
    return &tracker->items[tracker->count++];
}

static bool is_last(const Observation *observation)
{
    return observation->exit && observation->exit->is_last;
}

static void note_changes(const struct tracker *tracker, struct tracked *one,
                         const Observation *last, const Observation *observation, uint64_t now)
{
    if (last->moves != observation->moves) {
        one->moved_after_ns = one->heard_ns;
        if (last->operations && one->heard_at - one->moved_at > one->longest_pause)
            one->longest_pause = one->heard_at - one->moved_at;
    }
    if (last->moves != observation->moves || observation->has_joined > last->has_joined ||
        (observation->has_joined < last->has_joined && !observation->exit))
        one->moved_at = one->active_at = now;
    if (last->activity != observation->activity)
        one->active_at = now;
    if (last->traffic != observation->traffic && now - one->moved_at > AFTERMATH_OF_MOVE)
        one->worked_at = now;
    struct wait_tally tally = {observation->ticks, observation->waiting_ticks,
                               observation->sending_ticks, 0, now - one->heard_at};
    if (observation->operations > last->operations)
        tally.operations = observation->operations - last->operations;
    /* One long pause makes no straggler. */
    waits_add(&one->waits, tally, tracker->window,
              !observation->moves || !observation->ticks ||
                  now - one->moved_at >= tracker->window / 2);
}

struct observer_orders tracker_take(struct tracker *tracker, pid_t pid,
                                    const Observation *observation, uint64_t now,
                                    uint64_t wall_time)
{
    uint64_t interval = tracker->window / LOOKS_PER_WINDOW;
    struct observer_orders orders = {LONGEST_INTERVAL, false};
    struct tracked *one = find_or_add(tracker, pid, now);
    if (!one)
        return orders;
    if (one->observation.message)
        note_changes(tracker, one, one->observation.message, observation, now);
    bool has_raised = observation->exit && observation->exit->n_chain;
    one->raised_ns = !has_raised ? 0 : one->raised_ns ? one->raised_ns : wall_time;
    lone_exits_take(&tracker->lone_exits, observation, wall_time);
    one->heard_at = now;
    one->heard_ns = wall_time;
    one->first_heard_ns = one->first_heard_ns ? one->first_heard_ns : wall_time;
    tracker->was_heard |= observation->ticks || observation->sample || !observation->exit;
    tracker->has_recovered |= observation->restarts && observation->has_joined;
    tracker->has_trained_alone |=
        observation->has_trained && !observation->has_joined && !observation->world_size;
    kept_set(&one->observation, observation);

    if (observation->is_candidate && !HAS(observation, rank))
        orders.interval = SHORTEST_INTERVAL;
    else if (observation->has_joined && interval < LONGEST_INTERVAL)
        orders.interval = interval > SHORTEST_INTERVAL ? interval : SHORTEST_INTERVAL;
    /* It is asked a little ahead, so that the sample is here when it is due. */
    uint64_t pause = now - one->moved_at;
    /* Its peers may time out sooner, so a pause that is unusual for it is sampled too. */
    orders.wants_sample =
        observation->is_candidate &&
        (tracker->has_failed || pause + 2 * SECOND >= tracker->patience ||
         pause >= 2 * (one->longest_pause > SECOND ? one->longest_pause : SECOND));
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
    return !theirs->world_size != !mine->world_size ? theirs->world_size
           : !theirs->moves != !mine->moves         ? theirs->moves
                                                    : other->heard_at > gone->heard_at;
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
    process->is_working = one->worked_at && tick->now - one->worked_at < tracker->patience;
    process->is_idle = tick->now - one->active_at >= tracker->patience &&
                       tick->now - tracker->printed_at >= tracker->patience;
}

/* A process that computes has another stack each time, and any one of them will do. */
static void keep_stack_of_busy(Process *process, const Process *shown, Sample *copy)
{
    if (!process->sample || process->is_idle || process->exited_ns || !shown || !shown->sample ||
        shown->sample->is_waiting != process->sample->is_waiting)
        return;
    *copy = *process->sample;
    copy->stack = shown->sample->stack;
    copy->n_stack = shown->sample->n_stack;
    SET_TEXT(copy, library_call, TEXT_OR_NULL(shown->sample, library_call));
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
    if (!one->gone_ns) {
        describe_pause(tracker, one, &process, tick);
    } else if (one->moved_at < one->heard_at) {
        /* One that stands still reports its next move at once, so these counts are its last. */
        process.sample = observation->sample;
    }
    if (one->gone_ns && shown && one->moved_at < one->found_still_at)
        process.still_since_ns = shown->still_since_ns;
    else if (process.still_since_ns)
        one->found_still_at = tick->now;
    if (is_last(observation)) {
        process.exited_ns = one->heard_ns;
        process.exit_code = observation->exit->code;
        process.sample = observation->sample;
    } else if (!one->gone_ns && tick->now - one->heard_at < MUTE_AFTER) {
        waits_describe(&one->waits, &process);
    }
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

/* A rank that had failed has a successor. The first error of a rank's own says why. */
static void note_succession(struct tracker *tracker, const struct tracked *gone)
{
    tracker->has_successors |= gone->shown.message != NULL;
    AUTO_ARENA struct arena arena = {0};
    const Observation *observation = gone->observation.message;
    Finding *finding = finding_of_exit(observation->exit, gone->raised_ns, &arena);
    if (!finding || !gone->shown.message)
        return;
    tracker->has_recovered |= observation->world_size > 0;
    SET_IF(finding, rank, HAS(observation, rank), observation->rank);
    SET_TEXT(finding, output, NULL);
    finding->n_stack = 0;
    if (kind_is_own(finding->kind) && !tracker->recovered_from.message)
        kept_set(&tracker->recovered_from, finding);
}

enum tracker_change tracker_tick(struct tracker *tracker, const struct tracker_tick *tick)
{
    if (!tracker->began_at)
        tracker->began_at = tracker->printed_at = tick->now;
    else if (tick->now - tracker->ticked_at > LONGEST_TICK)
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
        if ((!one->gone_ns || has_worked) && is_rank(tracker, one)) {
            its = show(tracker, one, tick);
        } else if (one->gone_ns) {
            note_succession(tracker, one);
            forget(tracker, one);
        } else {
            kept_set(&one->shown, NULL);
        }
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
    evidence->has_recovered = tracker->has_recovered;
    if (tracker->has_recovered)
        evidence->recovered_from = tracker->recovered_from.message;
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

/* Whether that process, or with pid 0 every rank, has started or issued a collective since. */
static bool has_gone_on(const struct tracker *tracker, const Finding *finding)
{
    bool has_rank = false;
    for (const struct tracked *one = tracker->items; one < tracker->items + tracker->count; one++) {
        if (!one->shown.message || (finding->process && finding->process != (uint32_t)one->pid))
            continue;
        bool is_successor = tracker->has_successors && one->first_heard_ns > finding->time_ns;
        if (one->moved_after_ns <= finding->time_ns && !is_successor)
            return false;
        has_rank = true;
    }
    return has_rank;
}

void tracker_add_exceptions(const struct tracker *tracker, Evidence *evidence, int exit_code,
                            uint64_t wall_time, struct arena *arena)
{
    for (size_t i = 0; i < evidence->n_findings; i++)
        evidence->findings[i]->was_survived |= !kind_is_external(evidence->findings[i]->kind) &&
                                               has_gone_on(tracker, evidence->findings[i]);
    bool may_rank_have_failed = false, has_ended = exit_code != STILL_RUNNING;
    for (const struct tracked *one = tracker->items; one < tracker->items + tracker->count; one++) {
        const Observation *observation = one->observation.message;
        if (!one->shown.message)
            continue;
        may_rank_have_failed |= !is_last(observation) || observation->exit->code;
        Finding *finding = finding_of_exit(observation->exit, one->raised_ns, arena);
        if (!finding)
            continue;
        finding->ended_work = has_ended && lone_exits_ended_work(&tracker->lone_exits, observation,
                                                                 wall_time - finding->time_ns);
        process_table_add_exception(evidence, finding, (uint32_t)one->pid, arena);
    }
    if (!has_ended || may_rank_have_failed)
        return;
    Finding *last = lone_exits_cause(&tracker->lone_exits, exit_code, wall_time, arena);
    if (last)
        process_table_add_exception(
            evidence, last, evidence->n_processes == 1 ? evidence->processes[0]->pid : 0, arena);
}
