#include "collector.h"

#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "diagnosis/evidence.h"
#include "file_follower.h"
#include "logs/reader.h"
#include "loop/timer.h"
#include "step_sender.h"

/* Output is read in batches, so a command that prints much does not wake us for each line. */
#define READ_INTERVAL (20 * MILLISECOND)
#define TICK_INTERVAL (500 * MILLISECOND)
#define SEND_INTERVAL (50 * MILLISECOND)
/* A command that outlives a signal by this long has dealt with it, and was not stopped by it. */
#define SIGTERM_MEMORY (10 * MINUTE)
#define OTHER_SIGNAL_MEMORY (10 * SECOND)
/* Slurm signals a job up to this long before its end time. */
#define TIME_LIMIT_LEAD (2 * MINUTE)

_Static_assert((int)STREAMS == (int)LOG_STREAMS, "each ring has a stream of the reader");

struct collector {
    struct event_base *loop;
    struct shared *shared;
    struct census *census;
    struct file_follower *files; /* may be NULL */
    struct log_reader *reader;
    struct step_sender *steps;
    uint64_t positions[STREAMS], reader_revision, signal_ns;
    struct observer_listener *listener;
    struct tracker *tracker; /* NULL without the observer */
    struct timer read, resend, tick;
    struct kept sent;
    bool is_urgent, has_finished;
    void (*send)(void *context, const Evidence *evidence, bool is_urgent);
    void *context;
};

void collector_add_tail(const struct collector *collector, struct buf *out)
{
    if (file_follower_is_shared(collector->files))
        return;
    const struct output_ring *ring = &collector->shared->rings[STREAM_STDERR];
    uint64_t position = ring->written > MAX_OUTPUT_BYTES ? ring->written - MAX_OUTPUT_BYTES : 0;
    bool was_cut = position;
    AUTO_BUF struct buf tail = {0};
    output_ring_read(ring, &position, MAX_OUTPUT_BYTES, &tail);
    const char *newline = was_cut && tail.size ? memchr(tail.data, '\n', tail.size - 1) : NULL;
    size_t start = newline ? (size_t)(newline + 1 - tail.data) : 0;
    buf_add_utf8(out, buf_text(&tail) + start, tail.size - start);
}

static void describe_signal(struct collector *collector, Evidence *evidence)
{
    int number = collector->shared->outside_signal;
    uint64_t time_ns = collector->shared->outside_signal_ns, now = clock_wall(), end_time;
    uint64_t forgotten_at =
        time_ns + (number == SIGTERM || number == SIGXCPU ? SIGTERM_MEMORY : OTHER_SIGNAL_MEMORY);
    if (!number || now >= forgotten_at)
        return;
    timer_start_by(&collector->resend, forgotten_at - now);
    evidence->outside_signal = number;
    evidence->outside_signal_ns = time_ns;
    const char *limit = getenv("SLURM_JOB_END_TIME");
    evidence->is_at_time_limit = limit && text_to_uint(limit, UINT32_MAX, &end_time) && end_time &&
                                 time_ns + TIME_LIMIT_LEAD >= end_time * SECOND;
}

static bool is_about_own_process(const Evidence *evidence, const Finding *finding)
{
    for (size_t i = 0; i < evidence->n_processes; i++) {
        const Process *process = evidence->processes[i];
        /* Every world has a rank 0. */
        if (HAS(finding, pid) ? finding->pid == process->pid
                              : !evidence->is_own_world && HAS(finding, rank) &&
                                    HAS(process, rank) && finding->rank == process->rank)
            return true;
    }
    return false;
}

static void drop_findings_of_others(Evidence *evidence)
{
    size_t kept = 0;
    for (size_t i = 0; i < evidence->n_findings; i++)
        if (is_about_own_process(evidence, evidence->findings[i]))
            evidence->findings[kept++] = evidence->findings[i];
    evidence->n_findings = kept;
}

static void send_evidence(void *context)
{
    struct collector *collector = context;
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUF struct buf tail = {0};
    Evidence *evidence = message_new(OUR_TYPE(evidence), &arena);
    evidence->command = collector->shared->command_id;
    evidence->stopped_ns = collector->shared->stopped_ns;
    evidence->findings = log_reader_findings(collector->reader, &arena, &evidence->n_findings);
    describe_signal(collector, evidence);
    if (collector->census)
        census_describe(collector->census, evidence, &arena);
    if (collector->census && collector->tracker) {
        tracker_describe(collector->tracker, evidence, &arena);
        census_mark_suspended(collector->census, evidence);
    }
    if (file_follower_is_shared(collector->files))
        drop_findings_of_others(evidence);
    if (collector->has_finished && collector->shared->exit_code)
        collector_add_tail(collector, &tail);
    SET_TEXT(evidence, last_output, tail.size ? buf_text(&tail) : NULL);
    evidence_trim(evidence);
    if (!messages_equal(evidence, collector->sent.message)) {
        kept_set(&collector->sent, evidence);
        collector->send(collector->context, evidence, collector->is_urgent);
    }
    collector->is_urgent = false;
}

static void on_change(void *context, bool is_urgent)
{
    struct collector *collector = context;
    collector->is_urgent |= is_urgent;
    if (!collector->has_finished)
        timer_start_by(&collector->resend, SEND_INTERVAL);
}

static bool read_stream(struct collector *collector, int stream)
{
    AUTO_BUF struct buf bytes = {0};
    uint64_t now = clock_wall();
    if (!output_ring_read(&collector->shared->rings[stream], &collector->positions[stream],
                          OUTPUT_RING_BYTES, &bytes))
        log_reader_break(collector->reader, stream, now);
    if (bytes.size)
        log_reader_feed(collector->reader, stream, bytes.data, bytes.size, now);
    if (file_follower_is_shared(collector->files))
        step_sender_stop(collector->steps);
    else if (bytes.size)
        step_sender_note_output(collector->steps);
    return bytes.size;
}

static void read_output(void *context)
{
    struct collector *collector = context;
    bool has_read = false;
    for (int stream = 0; stream < STREAMS; stream++)
        has_read |= read_stream(collector, stream);
    /* The writer looks at the flag after it has written, so one more look leaves no gap. */
    for (int stream = 0; stream < STREAMS && !has_read; stream++) {
        collector->shared->rings[stream].is_reader_asleep = true;
        has_read = read_stream(collector, stream);
    }
    if (has_read)
        timer_start(&collector->read, READ_INTERVAL);
    if (log_reader_revision(collector->reader) == collector->reader_revision)
        return;
    collector->reader_revision = log_reader_revision(collector->reader);
    on_change(collector, true);
    if (collector->census)
        census_refresh(collector->census);
}

static struct observer_orders on_observation(void *context, pid_t pid,
                                             const Observation *observation)
{
    const struct collector *collector = context;
    return tracker_take(collector->tracker, pid, observation, clock_steady());
}

static bool is_alive(pid_t pid)
{
    return kill(pid, 0) == 0;
}

static void tick(void *context)
{
    struct collector *collector = context;
    const struct output_ring *rings = collector->shared->rings;
    struct tracker_tick world = {.now = clock_steady(),
                                 .wall_time = clock_wall(),
                                 .output_bytes =
                                     rings[STREAM_STDOUT].written + rings[STREAM_STDERR].written,
                                 .is_alive = is_alive};
    enum tracker_change change = tracker_tick(collector->tracker, &world);
    if (change != TRACKER_SAME)
        on_change(collector, change == TRACKER_URGENT);
    timer_start(&collector->tick, TICK_INTERVAL);
}

struct tracker *collector_observe(struct collector *collector, uint64_t stall_after)
{
    collector->tracker = tracker_new(stall_after, clock_steady());
    collector->listener =
        observer_listen(collector->loop, collector->shared->command_id, on_observation, collector);
    timer_start(&collector->tick, TICK_INTERVAL);
    return collector->tracker;
}

struct collector *collector_new(struct event_base *loop, struct shared *shared,
                                struct attachment *attachment,
                                void (*send)(void *context, const Evidence *, bool is_urgent),
                                void *context)
{
    struct collector *collector = xmalloc(sizeof *collector);
    *collector = (struct collector){.loop = loop,
                                    .shared = shared,
                                    .reader = log_reader_new(),
                                    .send = send,
                                    .context = context};
    collector->steps = step_sender_new(loop, collector->reader, attachment);
    timer_init(&collector->read, loop, read_output, collector);
    timer_init(&collector->resend, loop, send_evidence, collector);
    timer_init(&collector->tick, loop, tick, collector);
    return collector;
}

void collector_free(struct collector *collector)
{
    census_free(collector->census);
    file_follower_free(collector->files);
    timer_free(&collector->read);
    timer_free(&collector->resend);
    timer_free(&collector->tick);
    observer_listener_free(collector->listener);
    tracker_free(collector->tracker);
    step_sender_free(collector->steps);
    log_reader_free(collector->reader);
    kept_set(&collector->sent, NULL);
    free(collector);
}

void collector_poll(struct collector *collector)
{
    const struct shared *shared = collector->shared;
    if (collector->has_finished)
        return;
    if (shared->command_pid && !collector->census) {
        collector->census = census_new(collector->loop, shared->runner_pid, shared->command_pid,
                                       shared->oom_kills_before, on_change, collector);
        collector->files =
            file_follower_new(collector->loop, collector->shared, read_output, collector);
        on_change(collector, true);
    }
    if (collector->signal_ns != shared->outside_signal_ns) {
        collector->signal_ns = shared->outside_signal_ns;
        /* SIGKILL may follow at any moment. */
        collector->is_urgent = true;
        send_evidence(collector);
    }
    if (!collector->read.due)
        read_output(collector);
}

void collector_finish(struct collector *collector)
{
    file_follower_finish(collector->files);
    for (int stream = 0; stream < STREAMS; stream++) {
        read_stream(collector, stream);
        log_reader_break(collector->reader, stream, clock_wall());
    }
    if (collector->census)
        census_note_end(collector->census);
    collector->has_finished = true;
    if (collector->tracker)
        tick(collector);
    collector->is_urgent = false; /* The exit follows at once, and takes it along. */
    send_evidence(collector);
    step_sender_finish(collector->steps);
    timer_stop(&collector->read);
    timer_stop(&collector->tick);
    timer_stop(&collector->resend);
}

struct census *collector_census(const struct collector *collector)
{
    return collector->census;
}

void collector_stop_command(struct collector *collector, uint64_t kill_after)
{
    if (!collector->shared->stopped_ns)
        collector->shared->stopped_ns = clock_wall();
    collector->is_urgent = true;
    send_evidence(collector);
    census_end_all(collector->census, kill_after);
}
