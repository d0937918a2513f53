#include "watcher.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "diagnosis/evidence.h"
#include "evidence/hardware/hardware_watch.h"
#include "evidence/logs/reader.h"
#include "evidence/process_table.h"
#include "evidence/secrets.h"
#include "evidence/setup/setup_watch.h"
#include "file_follower.h"
#include "io/loop/timer.h"
#include "io/process/tree.h"
#include "step_sender.h"

/* Output is read in batches, so a command that prints much does not wake us for each line. */
#define READ_INTERVAL (20 * MILLISECOND)
#define TICK_INTERVAL (500 * MILLISECOND)
#define LEAST_DRIVER_PATIENCE (3 * SECOND)
#define SEND_INTERVAL (50 * MILLISECOND)
/* A command that outlives a signal by this long has dealt with it, and was not stopped by it. */
#define SIGTERM_MEMORY (10 * MINUTE)
#define OTHER_SIGNAL_MEMORY (10 * SECOND)
/* Slurm signals a job up to this long before its end time. */
#define TIME_LIMIT_LEAD (2 * MINUTE)

_Static_assert((int)STREAMS == (int)LOG_STREAMS, "each ring has a stream of the reader");

struct watcher {
    struct event_base *loop;
    struct shared *shared;
    struct attachment *attachment;
    struct proc_watch *procs;
    struct hardware_watch *hardware; /* may be NULL */
    struct file_follower *files;     /* may be NULL */
    struct setup_watch *setup;       /* may be NULL */
    struct log_reader *reader;
    struct step_sender *steps;
    uint64_t positions[STREAMS], reader_revision, signal_ns;
    struct observer_listener *listener;
    struct tracker *tracker; /* NULL without the observer */
    struct secrets secrets;
    struct timer read, resend, tick;
    bool is_urgent, has_finished, is_restarted_by_launcher;
};

void watcher_add_tail(const struct watcher *watcher, struct buf *out)
{
    if (file_follower_is_shared(watcher->files))
        return;
    const struct output_ring *ring = &watcher->shared->rings[STREAM_STDERR];
    uint64_t position = ring->written > MAX_OUTPUT_BYTES ? ring->written - MAX_OUTPUT_BYTES : 0;
    uint64_t first = watcher->shared->output_start[STREAM_STDERR];
    bool was_cut = position > first;
    position = was_cut ? position : first;
    AUTO_BUF struct buf tail = {0};
    output_ring_read(ring, &position, MAX_OUTPUT_BYTES, &tail);
    const char *newline = was_cut && tail.size ? memchr(tail.data, '\n', tail.size - 1) : NULL;
    size_t start = newline ? (size_t)(newline + 1 - tail.data) : 0;
    AUTO_BUF struct buf text = {0};
    AUTO_ARENA struct arena arena = {0};
    buf_add_utf8(&text, buf_text(&tail) + start, tail.size - start);
    buf_puts(out, secrets_mask(&watcher->secrets, buf_text(&text), &arena));
}

static void describe_signal(struct watcher *watcher, Evidence *evidence)
{
    int number = watcher->shared->outside_signal;
    uint64_t time_ns = watcher->shared->outside_signal_ns, now = clock_wall(), end_time;
    uint64_t forgotten_at =
        time_ns + (number == SIGTERM || number == SIGXCPU ? SIGTERM_MEMORY : OTHER_SIGNAL_MEMORY);
    if (!number || now >= forgotten_at)
        return;
    timer_start_by(&watcher->resend, forgotten_at - now);
    evidence->outside_signal = number;
    evidence->outside_signal_ns = time_ns;
    const char *limit = getenv("SLURM_JOB_END_TIME");
    evidence->is_at_time_limit = limit && text_to_uint(limit, UINT32_MAX, &end_time) && end_time &&
                                 time_ns + TIME_LIMIT_LEAD >= end_time * SECOND;
}

static void send_evidence(void *context)
{
    struct watcher *watcher = context;
    AUTO_ARENA struct arena arena = {0};
    Evidence *evidence = message_new(OUR_TYPE(evidence), &arena);
    evidence->stopped_ns = watcher->shared->stopped_ns;
    describe_signal(watcher, evidence);
    evidence->hardware = hardware_watch_describe(watcher->hardware, &arena);
    setup_watch_take_hardware(watcher->setup, evidence->hardware);
    if (watcher->procs)
        proc_watch_describe(watcher->procs, evidence, &arena);
    if (watcher->procs && watcher->tracker) {
        tracker_describe(watcher->tracker, evidence, &arena);
        proc_watch_mark_suspended(watcher->procs, evidence);
    }
    size_t count;
    Finding **findings = log_reader_findings(watcher->reader, &arena, &count);
    process_table_add_findings(evidence, findings, count, file_follower_is_shared(watcher->files));
    if (watcher->procs && watcher->tracker)
        tracker_add_exceptions(watcher->tracker, evidence,
                               watcher->has_finished ? watcher->shared->exit_code : STILL_RUNNING,
                               clock_wall(), &arena);
    process_table_cut_findings(evidence);
    /* Trimming cuts text in place, and some of this is borrowed. */
    evidence = message_copy(evidence, &arena);
    secrets_mask_evidence(&watcher->secrets, evidence, &arena);
    evidence_trim(evidence, 0);
    const Evidence *sent = attachment_state(watcher->attachment)->evidence.message;
    evidence->sent_ns = sent ? sent->sent_ns : 0;
    if (!messages_equal(evidence, sent))
        attachment_set_evidence(watcher->attachment, evidence, watcher->is_urgent);
    watcher->is_urgent = false;
}

static void on_change(void *context, bool is_urgent)
{
    struct watcher *watcher = context;
    watcher->is_urgent |= is_urgent;
    if (!watcher->has_finished)
        timer_start_by(&watcher->resend, SEND_INTERVAL);
}

static bool read_stream(struct watcher *watcher, int stream)
{
    AUTO_BUF struct buf bytes = {0};
    uint64_t now = clock_wall();
    if (!output_ring_read(&watcher->shared->rings[stream], &watcher->positions[stream],
                          OUTPUT_RING_BYTES, &bytes))
        log_reader_break(watcher->reader, stream, now);
    if (bytes.size)
        log_reader_feed(watcher->reader, stream, bytes.data, bytes.size, now);
    if (file_follower_is_shared(watcher->files))
        step_sender_stop(watcher->steps);
    else if (bytes.size)
        step_sender_note_output(watcher->steps);
    return bytes.size;
}

static void read_output(void *context)
{
    struct watcher *watcher = context;
    bool has_read = false;
    for (int stream = 0; stream < STREAMS; stream++)
        has_read |= read_stream(watcher, stream);
    /* The writer looks at the flag after it has written, so one more look leaves no gap. */
    for (int stream = 0; stream < STREAMS && !has_read; stream++) {
        watcher->shared->rings[stream].is_reader_asleep = true;
        has_read = read_stream(watcher, stream);
    }
    if (has_read)
        timer_start(&watcher->read, READ_INTERVAL);
    if (log_reader_revision(watcher->reader) == watcher->reader_revision)
        return;
    watcher->reader_revision = log_reader_revision(watcher->reader);
    on_change(watcher, true);
    hardware_watch_refresh(watcher->hardware);
    if (watcher->procs)
        proc_watch_refresh(watcher->procs);
}

static struct observer_orders on_observation(void *context, pid_t pid,
                                             const Observation *observation)
{
    struct watcher *watcher = context;
    for (size_t i = 0; observation->exit && i < observation->exit->n_variables; i++)
        secrets_learn(&watcher->secrets, observation->exit->variables[i]);
    watcher->is_restarted_by_launcher |= observation->may_be_restarted;
    if (observation->setup)
        setup_watch_take_rank(watcher->setup, observation->setup, observation->rank);
    if (observation->exit && watcher->procs && !watcher->has_finished) {
        timer_start(&watcher->tick, 0);
        hardware_watch_refresh(watcher->hardware);
        on_change(watcher, true);
    }
    return tracker_take(watcher->tracker, pid, observation, clock_steady(), clock_wall());
}

static void tick(void *context)
{
    struct watcher *watcher = context;
    const struct output_ring *rings = watcher->shared->rings;
    struct tracker_tick world = {.now = clock_steady(),
                                 .wall_time = clock_wall(),
                                 .output_bytes =
                                     rings[STREAM_STDOUT].written + rings[STREAM_STDERR].written,
                                 .is_alive = process_is_alive};
    enum tracker_change change = tracker_tick(watcher->tracker, &world);
    if (change != TRACKER_SAME)
        on_change(watcher, change == TRACKER_URGENT);
    timer_start(&watcher->tick, TICK_INTERVAL);
}

struct tracker *watcher_observe(struct watcher *watcher, uint64_t stall_after)
{
    watcher->tracker = tracker_new(stall_after);
    watcher->listener =
        observer_listen(watcher->loop, watcher->shared->command_id, on_observation, watcher);
    return watcher->tracker;
}

void watcher_ask_hardware(struct watcher *watcher, const char *command, uint64_t stall_after)
{
    uint64_t patience =
        stall_after / 3 > LEAST_DRIVER_PATIENCE ? stall_after / 3 : LEAST_DRIVER_PATIENCE;
    watcher->hardware = hardware_watch_new(watcher->loop, command, patience, on_change, watcher);
}

void watcher_describe_setup(struct watcher *watcher, struct remote *sidecar, char *const *words)
{
    const Welcome *welcome = attachment_state(watcher->attachment)->welcome.message;
    if (watcher->setup || watcher->has_finished || !welcome || welcome->member_count < 2)
        return;
    /* A sidecar on this host keys the digests itself, with a token that we may not have. */
    const char *token = host_is_loopback(sidecar->at.host) ? NULL : sidecar->token.value;
    watcher->setup = setup_watch_new(
        &(struct setup_watch_parts){sidecar->resolver, words, welcome->chief_host,
                                    arena_strdup(&watcher->secrets.arena, token ? token : ""),
                                    attachment_set_setups, watcher->attachment});
}

struct watcher *watcher_new(struct event_base *loop, struct shared *shared,
                            struct attachment *attachment)
{
    struct watcher *watcher = xmalloc(sizeof *watcher);
    *watcher = (struct watcher){
        .loop = loop, .shared = shared, .reader = log_reader_new(), .attachment = attachment};
    memcpy(watcher->positions, shared->output_start, sizeof watcher->positions);
    for (char **variable = environ; *variable; variable++)
        secrets_learn(&watcher->secrets, *variable);
    watcher->steps = step_sender_new(loop, watcher->reader, attachment);
    timer_init(&watcher->read, loop, read_output, watcher);
    timer_init(&watcher->resend, loop, send_evidence, watcher);
    timer_init(&watcher->tick, loop, tick, watcher);
    return watcher;
}

void watcher_free(struct watcher *watcher)
{
    proc_watch_free(watcher->procs);
    hardware_watch_free(watcher->hardware);
    setup_watch_free(watcher->setup);
    file_follower_free(watcher->files);
    timer_free(&watcher->read);
    timer_free(&watcher->resend);
    timer_free(&watcher->tick);
    observer_listener_free(watcher->listener);
    tracker_free(watcher->tracker);
    step_sender_free(watcher->steps);
    log_reader_free(watcher->reader);
    arena_free(&watcher->secrets.arena);
    free(watcher);
}

void watcher_poll(struct watcher *watcher)
{
    const struct shared *shared = watcher->shared;
    if (watcher->has_finished)
        return;
    if (shared->command_pid && !watcher->procs) {
        watcher->procs = proc_watch_new(watcher->loop, shared->runner_pid, shared->command_pid,
                                        shared->command_start, shared->oom_kills_before,
                                        &watcher->secrets, on_change, watcher);
        watcher->files = file_follower_new(watcher->loop, watcher->shared, read_output, watcher);
        if (watcher->tracker)
            tick(watcher);
        on_change(watcher, true);
    }
    if (watcher->signal_ns != shared->outside_signal_ns) {
        watcher->signal_ns = shared->outside_signal_ns;
        /* SIGKILL may follow at any moment. */
        watcher->is_urgent = true;
        send_evidence(watcher);
    }
    if (!watcher->read.due)
        read_output(watcher);
}

void watcher_finish(struct watcher *watcher)
{
    file_follower_finish(watcher->files);
    for (int stream = 0; stream < STREAMS; stream++) {
        read_stream(watcher, stream);
        log_reader_break(watcher->reader, stream, clock_wall());
    }
    if (watcher->procs)
        proc_watch_note_end(watcher->procs);
    setup_watch_flush(watcher->setup);
    watcher->has_finished = true;
    if (watcher->tracker)
        tick(watcher);
    watcher->is_urgent = false; /* The exit follows at once, and takes it along. */
    send_evidence(watcher);
    step_sender_finish(watcher->steps);
    timer_stop(&watcher->read);
    timer_stop(&watcher->tick);
    timer_stop(&watcher->resend);
}

struct proc_watch *watcher_procs(const struct watcher *watcher)
{
    return watcher->procs;
}

void watcher_stop_command(struct watcher *watcher, uint64_t kill_after)
{
    if (!watcher->shared->stopped_ns)
        watcher->shared->stopped_ns = clock_wall();
    watcher->is_urgent = true;
    send_evidence(watcher);
    proc_watch_end_all(watcher->procs, kill_after);
}

bool watcher_sees_launcher_restart(const struct watcher *watcher)
{
    return watcher->is_restarted_by_launcher;
}

bool watcher_sees_gpu_memory_held(struct watcher *watcher)
{
    AUTO_ARENA struct arena arena = {0};
    const Hardware *hardware = hardware_watch_describe(watcher->hardware, &arena);
    hardware_watch_refresh(watcher->hardware);
    return hardware && hardware->holds_memory && !hardware->is_unwatched;
}
