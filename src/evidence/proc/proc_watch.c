#include "evidence/proc/proc_watch.h"

#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "diagnosis/evidence.h"
#include "io/loop/timer.h"
#include "io/loop/worker.h"
#include "io/process/cgroup.h"
#include "io/process/tree.h"

/* Known processes are looked at often. All of /proc is searched for new ones ever less often. */
#define LOOK_INTERVAL SECOND
#define LONGEST_SEARCH_INTERVAL (30 * SECOND)
#define ENDING_INTERVAL (100 * MILLISECOND)

enum { NONE = -1, NOTABLE_MEMORY_PERCENT = 85 };

/* One process of the tree. */
struct entry {
    struct process_status status;
    long rank, local_rank; /* as its environment has them */
    bool is_under_torchrun;
    pid_t worker; /* the training process that it is, or belongs to; 0 if none */
};

/* The worker's, while it is busy. */
struct survey {
    pid_t runner, command;
    uint64_t command_start;
    bool searches, is_ending;
    int signal; /* for all that a search finds; 0 for none */
    struct entry *entries;
    size_t count;
    struct cgroup_memory memory;
    struct secrets secrets;
};

struct proc_watch {
    struct worker *worker;
    struct timer look;
    struct survey survey;
    uint64_t began_at, search_at;
    uint64_t kill_at; /* 0 unless the tree is being ended */
    bool must_terminate, has_ended_all;

    Process processes[MAX_PROCESSES_LISTED];
    size_t process_count;
    struct process_status suspended[MAX_PROCESSES_LISTED];
    size_t suspended_count;
    struct cgroup_memory memory;
    uint64_t oom_kill_ns;

    struct secrets *secrets;
    void (*on_change)(void *context, bool is_urgent);
    void *context;
};

/* On the worker */

static long number_of(const struct buf *variables, const char *name)
{
    const char *text = process_variable(variables, name);
    uint64_t number;
    return text && text_to_uint(text, INT32_MAX, &number) ? (long)number : NONE;
}

/* A launcher's worker is the first to be given its ranks. What it starts only inherits them. */
static struct entry identify(struct secrets *secrets, struct process_status status,
                             const struct entry *earlier, size_t count)
{
    AUTO_BUF struct buf variables = {0};
    process_read_environment(status.pid, &variables);
    for (const char *at = variables.data; at < variables.data + variables.size;
         at += strlen(at) + 1)
        secrets_learn(secrets, at);
    struct entry entry = {status, number_of(&variables, "RANK"),
                          number_of(&variables, "LOCAL_RANK"),
                          process_variable(&variables, "TORCHELASTIC_RUN_ID"), 0};
    for (const struct entry *parent = earlier; parent < earlier + count; parent++) {
        if (parent->status.pid != status.parent)
            continue;
        bool is_new =
            entry.rank != parent->rank || entry.is_under_torchrun != parent->is_under_torchrun;
        entry.worker = is_new && entry.rank != NONE ? status.pid : parent->worker;
    }
    return entry;
}

static void search(struct survey *survey)
{
    size_t count;
    AUTO_FREE struct process_status *tree =
        process_list_tree(survey->runner, survey->command_start, &count);
    for (size_t i = 0; survey->signal && i < count; i++) {
        kill(tree[i].pid, survey->signal);
        kill(tree[i].pid, SIGCONT);
    }
    struct entry *entries = xcalloc(count, sizeof *entries);
    for (size_t i = 0; i < count; i++) {
        /* One that is being ended is not read further, since that could block the SIGKILL. */
        entries[i] = survey->is_ending ? (struct entry){.status = tree[i]}
                                       : identify(&survey->secrets, tree[i], entries, i);
        for (size_t old = 0; old < survey->count && !entries[i].worker; old++)
            if (survey->entries[old].status.pid == tree[i].pid && survey->entries[old].worker)
                entries[i] = (struct entry){
                    tree[i], survey->entries[old].rank, survey->entries[old].local_rank,
                    survey->entries[old].is_under_torchrun, survey->entries[old].worker};
    }
    free(survey->entries);
    survey->entries = entries;
    survey->count = count;
}

static void look_again(struct survey *survey)
{
    size_t kept = 0;
    for (size_t i = 0; i < survey->count; i++) {
        struct entry entry = survey->entries[i];
        uint64_t start_time = entry.status.start_time;
        if (process_read_status(entry.status.pid, &entry.status) &&
            entry.status.start_time == start_time)
            survey->entries[kept++] = entry;
    }
    survey->count = kept;
}

static void take_survey(void *context)
{
    struct survey *survey = &((struct proc_watch *)context)->survey;
    if (survey->searches)
        search(survey);
    else
        look_again(survey);
    survey->memory = cgroup_read_memory();
}

/* On the loop */

static Process *listed(struct proc_watch *procs, const struct entry *entry)
{
    Process *free_place = procs->process_count < MAX_PROCESSES_LISTED
                              ? &procs->processes[procs->process_count]
                              : NULL;
    for (Process *process = procs->processes; process < procs->processes + procs->process_count;
         process++) {
        if (process->pid == (uint32_t)entry->status.pid)
            return NULL;
        /* A launcher that restarts its workers gives the same ranks again. */
        if (process->rank == entry->rank)
            free_place = process;
    }
    procs->process_count += free_place == procs->processes + procs->process_count;
    return free_place;
}

static bool list_new_workers(struct proc_watch *procs)
{
    bool has_changed = false;
    for (const struct entry *entry = procs->survey.entries;
         entry < procs->survey.entries + procs->survey.count; entry++) {
        Process *process = entry->worker == entry->status.pid ? listed(procs, entry) : NULL;
        if (!process)
            continue;
        *process = (Process)ROLLCALL__V1__PROCESS__INIT;
        process->pid = (uint32_t)entry->status.pid;
        SET(process, rank, (uint32_t)entry->rank);
        if (entry->local_rank != NONE)
            SET(process, local_rank, (uint32_t)entry->local_rank);
        has_changed = true;
    }
    return has_changed;
}

static bool update_states(struct proc_watch *procs)
{
    const struct entry *begin = procs->survey.entries, *end = begin + procs->survey.count;
    size_t suspended_count = 0;
    for (const struct entry *entry = begin; entry < end && suspended_count < MAX_PROCESSES_LISTED;
         entry++)
        if (entry->status.is_stopped)
            procs->suspended[suspended_count++] = entry->status;
    bool has_changed = begin < end && suspended_count != procs->suspended_count;
    procs->suspended_count = begin < end ? suspended_count : procs->suspended_count;
    for (Process *process = procs->processes; process < procs->processes + procs->process_count;
         process++) {
        bool is_alive = false, is_suspended = false;
        for (const struct entry *entry = begin; entry < end; entry++) {
            is_alive |= process->pid == (uint32_t)entry->status.pid;
            is_suspended |= process->pid == (uint32_t)entry->worker && entry->status.is_stopped;
        }
        has_changed |= is_alive ? process->is_suspended != is_suspended : !process->gone_ns;
        if (is_alive)
            process->is_suspended = is_suspended;
        else if (!process->gone_ns)
            process->gone_ns = clock_wall();
    }
    return has_changed;
}

/* Far from its limit, how much it uses is not worth sending. */
static uint64_t notable_percent(const struct cgroup_memory *memory)
{
    uint64_t percent = memory->limit >= 100 ? memory->used / (memory->limit / 100) : 0;
    return percent >= NOTABLE_MEMORY_PERCENT ? percent : 0;
}

static void take_memory(struct proc_watch *procs, struct cgroup_memory memory)
{
    if (memory.oom_kills > procs->memory.oom_kills)
        procs->oom_kill_ns = clock_wall();
    procs->memory = memory;
}

static void on_survey(void *context)
{
    struct proc_watch *procs = context;
    const struct survey *survey = &procs->survey;
    for (size_t i = 0; i < survey->secrets.values.count; i++)
        secrets_add(procs->secrets, survey->secrets.values.items[i]);
    /* What we do to the tree ourselves is no evidence. */
    bool has_new = !procs->kill_at && list_new_workers(procs);
    bool has_changed = !procs->kill_at && update_states(procs);
    has_changed |= notable_percent(&survey->memory) != notable_percent(&procs->memory) ||
                   survey->memory.oom_kills != procs->memory.oom_kills;
    take_memory(procs, survey->memory);
    if (survey->is_ending && !survey->count) {
        procs->kill_at = 0;
        procs->has_ended_all = has_changed = true;
    } else {
        timer_start_by(&procs->look, procs->kill_at     ? ENDING_INTERVAL
                                     : procs->search_at ? LOOK_INTERVAL
                                                        : 0);
    }
    if (has_new || has_changed)
        procs->on_change(procs->context, has_changed);
}

static void look(void *context)
{
    struct proc_watch *procs = context;
    if (worker_is_busy(procs->worker) || procs->has_ended_all)
        return;
    uint64_t now = clock_steady(), age = now - procs->began_at;
    struct survey *survey = &procs->survey;
    survey->is_ending = procs->kill_at;
    survey->searches = now >= procs->search_at || survey->is_ending;
    survey->signal = procs->must_terminate                        ? SIGTERM
                     : survey->is_ending && now >= procs->kill_at ? SIGKILL
                                                                  : 0;
    procs->must_terminate = false;
    if (survey->searches)
        procs->search_at =
            now + (age / 4 < LONGEST_SEARCH_INTERVAL ? age / 4 : LONGEST_SEARCH_INTERVAL);
    worker_start(procs->worker, take_survey, on_survey, procs);
}

struct proc_watch *proc_watch_new(struct event_base *loop, pid_t runner, pid_t command,
                                  uint64_t command_start, uint64_t oom_kills_before,
                                  struct secrets *secrets,
                                  void (*on_change)(void *context, bool is_urgent), void *context)
{
    struct proc_watch *procs = xcalloc(1, sizeof *procs);
    procs->survey =
        (struct survey){.runner = runner, .command = command, .command_start = command_start};
    procs->worker = worker_new(loop);
    procs->began_at = procs->search_at = clock_steady();
    procs->memory.oom_kills = oom_kills_before;
    procs->secrets = secrets;
    procs->on_change = on_change;
    procs->context = context;
    timer_init(&procs->look, loop, look, procs);
    timer_start(&procs->look, LOOK_INTERVAL);
    return procs;
}

static void ignore_change(UNUSED void *context, UNUSED bool is_urgent)
{
}

void proc_watch_free(struct proc_watch *procs)
{
    if (!procs)
        return;
    procs->on_change = ignore_change;
    worker_finish(procs->worker, ENDING_INTERVAL);
    timer_free(&procs->look);
    if (!worker_free(procs->worker))
        return;
    free(procs->survey.entries);
    arena_free(&procs->survey.secrets.arena);
    free(procs);
}

void proc_watch_refresh(struct proc_watch *procs)
{
    procs->search_at = 0;
    timer_start(&procs->look, 0);
}

void proc_watch_describe(const struct proc_watch *procs, Evidence *evidence, struct arena *arena)
{
    evidence->processes = arena_array(arena, procs->process_count + 1, sizeof *evidence->processes);
    for (size_t i = 0; i < procs->process_count; i++)
        *(evidence->processes[evidence->n_processes++] = message_new(OUR_TYPE(process), arena)) =
            procs->processes[i];
    if (!procs->process_count) {
        Process *command = evidence->processes[evidence->n_processes++] =
            message_new(OUR_TYPE(process), arena);
        command->pid = (uint32_t)procs->survey.command;
        command->is_suspended = procs->suspended_count > 0;
    }
    evidence->oom_kill_ns = procs->oom_kill_ns;
    if (notable_percent(&procs->memory)) {
        evidence->memory_bytes = procs->memory.used;
        evidence->memory_limit_bytes = procs->memory.limit;
    }
}

void proc_watch_mark_suspended(const struct proc_watch *procs, Evidence *evidence)
{
    for (size_t i = 0; i < evidence->n_processes; i++) {
        Process *process = evidence->processes[i];
        for (size_t j = 0; j < procs->suspended_count && process->is_only_observed; j++)
            process->is_suspended |= process->pid == (uint32_t)procs->suspended[j].pid ||
                                     process->pid == (uint32_t)procs->suspended[j].parent;
    }
}

void proc_watch_note_end(struct proc_watch *procs)
{
    struct cgroup_memory memory = procs->memory;
    memory.oom_kills = cgroup_read_memory().oom_kills;
    take_memory(procs, memory);
    for (size_t i = 0; i < procs->process_count; i++)
        if (!procs->processes[i].gone_ns)
            procs->processes[i].gone_ns = clock_wall();
}

void proc_watch_end_all(struct proc_watch *procs, uint64_t kill_after)
{
    if (procs->kill_at || procs->has_ended_all)
        return;
    procs->kill_at = clock_steady() + kill_after;
    procs->must_terminate = true;
    proc_watch_refresh(procs);
}

bool proc_watch_is_ending(const struct proc_watch *procs)
{
    return procs && procs->kill_at;
}
