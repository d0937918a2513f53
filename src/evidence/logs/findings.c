/*
 * Matches what launchers said of processes' ends with the errors that those printed.
 *
 * An ending joins an error when both name the same process. One that is left over joins an error
 * without a name only if each is the other's sole candidate. If it could belong to several, it is
 * dropped, since it would otherwise pass for a process that failed in silence.
 */
#include <signal.h>
#include <stdlib.h>

#include "base/text.h"
#include "internal.h"

/* What this pass has worked out about one writer. */
struct writer_tally {
    Finding *finding; /* of its latest error, or NULL */
    /* The rest is of outer writers only. */
    unsigned unclaimed_count; /* live errors within it that no ending has joined */
    struct writer *unclaimed; /* one of those */
    unsigned open_count;      /* failed endings that have joined no error */
    unsigned reaction_count;
    bool has_named_failure;
};

struct pass {
    const struct log_reader *reader;
    struct arena *arena;
    struct writer_tally *tallies;
    Finding **findings;
    size_t count;
    bool has_own_failure, is_stopped, are_tasks_ranks, are_nodes_mixed;
};

static struct writer_tally *tally_of(const struct pass *pass, const struct writer *writer)
{
    return &pass->tallies[writer->number];
}

static void add_id(Finding *finding, struct process_id id)
{
    if (id.rank != NO_NUMBER && !HAS(finding, rank))
        SET(finding, rank, (uint32_t)id.rank);
    if (id.local_rank != NO_NUMBER)
        SET(finding, local_rank, (uint32_t)id.local_rank);
    if (id.task != NO_NUMBER)
        SET(finding, task, (uint32_t)id.task);
    if (id.pid != NO_NUMBER)
        SET(finding, pid, (uint32_t)id.pid);
}

static Finding *add_finding(struct pass *pass, Kind kind, struct moment when, const char *line,
                            const struct writer *writer)
{
    Finding *finding = message_new(OUR_TYPE(finding), pass->arena);
    finding->kind = kind;
    finding->position = when.position;
    finding->time_ns = when.time_ns;
    SET_TEXT(finding, line, arena_strdup(pass->arena, line));
    if (writer) {
        add_id(finding, writer->id);
        SET_TEXT(finding, host, arena_strdup(pass->arena, writer->outer->host));
    }
    return pass->findings[pass->count++] = finding;
}

static Finding *add_error(struct pass *pass, const struct logged_error *error,
                          const struct writer *writer, bool was_survived)
{
    Finding *finding = add_finding(pass, error->kind, error->when, error->line, writer);
    finding->was_survived = was_survived;
    SET_IF(finding, later_kind, error->later_kind, error->later_kind);
    if (writer && kind_is_victims(error->kind))
        finding->collective = watchdog_count(writer, pass->arena);
    finding->has_watchdogs_rank = writer && writer->has_watchdogs_rank;
    if (error->excerpt)
        excerpt_copy_to(finding, error->excerpt, pass->arena);
    return finding;
}

static void add_errors(struct pass *pass)
{
    const struct log_reader *reader = pass->reader;
    const struct error_choice *choices = live_errors_choose(reader, pass->arena);
    for (size_t i = 0; i < reader->writer_count; i++) {
        const struct writer *writer = reader->writers[i];
        bool is_live = choices[i].is_live;
        if (writer->error.kind && !choices[i].is_repeated)
            pass->tallies[i].finding = add_error(pass, &writer->error, writer, !is_live);
        pass->has_own_failure |= is_live && kind_is_own(writer->error.kind);
    }
}

static Kind kind_of(const struct ending *ending)
{
    if (ending->kind)
        return ending->kind;
    if (ending->signal == NO_NUMBER)
        return KIND(UNKNOWN);
    return signal_is_crash(ending->signal) ? KIND(CRASH) : KIND(KILLED);
}

static bool is_reaction(const struct pass *pass, const struct ending *ending)
{
    /* A process that is dumping its core still looks alive to its launcher. */
    if (ending->signal == SIGSEGV || ending->signal == SIGBUS)
        return false;
    if (ending->ended == PERHAPS_BY_LAUNCHER)
        return pass->has_own_failure ||
               (ending->signal == SIGTERM && pass->reader->last_failed_exit.position);
    return ending->ended == BY_LAUNCHER;
}

static bool names_process(const struct ending *ending)
{
    return ending->id.rank != NO_NUMBER || ending->id.local_rank != NO_NUMBER ||
           ending->id.task != NO_NUMBER || ending->id.pid != NO_NUMBER;
}

/* Whether an error of this kind would lead to such an end. */
static bool could_explain(Kind kind, const struct ending *ending)
{
    if (ending->kind)
        return ending->kind == kind;
    if (ending->signal == NO_NUMBER || ending->signal == SIGABRT || ending->signal == SIGINT)
        return true;
    return signal_is_crash(ending->signal) && kind == KIND(CRASH);
}

static void add_status(struct pass *pass, Finding *finding, const struct ending *ending)
{
    /* The launcher nearest to a process speaks first, and knows best. */
    if (!finding->has_ended) {
        if (ending->exit_code != NO_NUMBER)
            SET(finding, exit_code, ending->exit_code);
        if (ending->signal != NO_NUMBER)
            SET(finding, signal, ending->signal);
    }
    finding->has_ended = true;
    if (ending->kind && kind_is_victims(finding->kind)) {
        finding->kind = ending->kind;
        SET_TEXT(finding, line, arena_strdup(pass->arena, ending->line));
    }
}

static void join(struct pass *pass, Finding *finding, const struct ending *ending)
{
    add_status(pass, finding, ending);
    add_id(finding, ending->id);
    if (pass->are_tasks_ranks && ending->is_of_task && ending->id.task != NO_NUMBER &&
        !HAS(finding, rank))
        SET(finding, rank, (uint32_t)ending->id.task);
    if (ending->host)
        SET(finding, host, arena_strdup(pass->arena, ending->host));
}

/* The outer writer that holds the output of the process that ended. */
static struct writer *home_of(const struct pass *pass, const struct ending *ending)
{
    struct writer *task = NULL;
    if (ending->is_of_task && ending->id.task != NO_NUMBER)
        task = writer_find(pass->reader, label_of_task(ending->id.task), NOBODY);
    return task ? task : ending->outer;
}

static Finding *finding_for(const struct pass *pass, const struct writer *writer,
                            const struct ending *ending)
{
    Finding *finding = writer ? tally_of(pass, writer)->finding : NULL;
    if (!finding || !finding->was_survived)
        return finding;
    /* Only others' output had suggested that it went on, and its exit shows otherwise. */
    const struct logged_error *error = &writer->error;
    if (error->was_outlived || error->form != AS_TRACEBACK || ending->exit_code <= 0 ||
        error->when.position < pass->reader->restart_position)
        return NULL;
    finding->was_survived = false;
    return finding;
}

static Finding *named_finding(const struct pass *pass, const struct ending *ending)
{
    const struct writer *home = home_of(pass, ending);
    struct process_id by_rank = NOBODY, by_local_rank = NOBODY;
    by_local_rank.local_rank = ending->id.local_rank;
    by_rank.rank = ending->id.rank;
    /* With no rank given, a rank with the task's or the local rank's number is that process. */
    if (by_rank.rank == NO_NUMBER && !(ending->is_of_task && home->has_launcher))
        by_rank.rank = ending->is_of_task ? ending->id.task : ending->id.local_rank;

    Finding *finding = NULL;
    if (by_rank.rank != NO_NUMBER)
        finding = finding_for(pass, writer_find(pass->reader, home->label, by_rank), ending);
    if (!finding && by_local_rank.local_rank != NO_NUMBER) {
        finding = finding_for(pass, writer_find(pass->reader, home->label, by_local_rank), ending);
        /* Every node has this local rank, and only a fitting status shows which one is meant. */
        if (finding && !home->label && pass->are_nodes_mixed &&
            (finding->has_ended || is_reaction(pass, ending) || !kind_is_own(finding->kind)))
            finding = NULL;
    }
    if (!finding && home != ending->outer && !home->has_launcher)
        finding = finding_for(pass, home, ending);
    return finding;
}

static bool is_stale(const struct pass *pass, const struct ending *ending)
{
    const struct log_reader *reader = pass->reader;
    if (ending->when.position < reader->restart_position)
        return true;
    if (ending->is_shells && reader->now.progress > ending->when.progress)
        return true;
    return !ending->exit_code;
}

/* Whether the job was stopped from outside before this process ended. */
static bool follows_outside_stop(const struct pass *pass, const struct ending *ending)
{
    const struct logged_error *stop = &pass->reader->stop;
    return pass->is_stopped && stop->when.position < ending->when.position && !ending->kind;
}

static void add_wordless(struct pass *pass, const struct ending *ending)
{
    bool is_reacting = is_reaction(pass, ending);
    Kind kind = is_reacting ? KIND(STOPPED_BY_LAUNCHER) : kind_of(ending);
    const struct logged_error *complaint = &pass->reader->complaint;
    bool could_not_start = (ending->exit_code == 126 || ending->exit_code == 127) &&
                           complaint->when.position < ending->when.position;
    const char *line = kind != KIND(UNKNOWN) ? ending->line
                       : could_not_start     ? complaint->line
                                             : NULL;
    Finding *finding = add_finding(pass, kind, ending->when, line, home_of(pass, ending));
    finding->is_reaction = is_reacting;
    join(pass, finding, ending);
}

static void place_leftover(struct pass *pass, const struct ending *ending)
{
    struct writer *home = home_of(pass, ending);
    struct writer_tally *tally = tally_of(pass, home);
    /* The end of a launcher says nothing beyond what it has said of its processes. */
    bool is_of_launcher = !names_process(ending) || (ending->is_of_task && home->has_launcher);
    bool is_killed_whole =
        ending->is_of_task && ending->signal == SIGKILL && !is_reaction(pass, ending);
    if (is_of_launcher && tally->has_named_failure && !ending->kind && !is_killed_whole)
        return;
    if (is_reaction(pass, ending)) {
        add_wordless(pass, ending);
        return;
    }

    /* An ending with a number would have met a rank's error by now, if they were the same. */
    bool is_numbered = ending->id.rank != NO_NUMBER || (ending->is_of_task && !is_of_launcher);
    struct writer *candidate = is_numbered ? home : tally->unclaimed;
    Finding *finding = candidate ? tally_of(pass, candidate)->finding : NULL;
    if (!finding || finding->was_survived || !could_explain(finding->kind, ending) ||
        (candidate->error.form == AS_MESSAGE && !kind_is_own(finding->kind) && is_numbered)) {
        add_wordless(pass, ending);
        return;
    }
    unsigned error_count = is_numbered ? candidate->error_count : tally->unclaimed_count;
    bool is_sure = error_count == 1 && tally->open_count <= 1 &&
                   (kind_is_own(finding->kind) || !tally->reaction_count);
    if (is_sure)
        join(pass, finding, ending);
    else if (is_outer(candidate))
        add_status(pass, finding, ending);
}

static void count_unclaimed(struct pass *pass)
{
    for (size_t i = 0; i < pass->reader->writer_count; i++) {
        struct writer *writer = pass->reader->writers[i];
        const Finding *finding = pass->tallies[i].finding;
        if (!finding || finding->was_survived || finding->has_ended)
            continue;
        struct writer_tally *outer = tally_of(pass, writer->outer);
        outer->unclaimed_count += is_outer(writer) ? writer->error_count : 1;
        if (!outer->unclaimed || kind_is_own(finding->kind))
            outer->unclaimed = writer;
    }
}

static void add_endings(struct pass *pass)
{
    const struct log_reader *reader = pass->reader;
    bool *is_placed = arena_array(pass->arena, reader->ending_count, sizeof *is_placed);
    for (size_t i = 0; i < reader->ending_count; i++) {
        const struct ending *ending = reader->endings[i];
        is_placed[i] = is_stale(pass, ending);
        if (is_placed[i])
            continue;
        Finding *finding = named_finding(pass, ending);
        if (finding) {
            pass->are_tasks_ranks |= ending->is_of_task && HAS(finding, rank) &&
                                     finding->rank == (uint32_t)ending->id.task && finding->rank;
            join(pass, finding, ending);
        }
        is_placed[i] = finding || follows_outside_stop(pass, ending);

        struct writer_tally *home = tally_of(pass, home_of(pass, ending));
        bool is_reacting = is_reaction(pass, ending);
        bool is_inner = !ending->is_of_task || !home_of(pass, ending)->has_launcher;
        if (!is_inner || !names_process(ending))
            continue;
        home->has_named_failure |= !is_reacting;
        home->reaction_count += is_reacting && !is_placed[i];
        home->open_count += !is_reacting && !is_placed[i];
    }
    count_unclaimed(pass);
    for (size_t i = 0; i < reader->ending_count; i++)
        if (!is_placed[i])
            place_leftover(pass, reader->endings[i]);
}

/* The words of datasets, concurrent.futures and the DataLoader for a child that died. */
static bool misses_child(const Finding *finding)
{
    static const char *const words[] = {"has abruptly died", "was terminated abruptly",
                                        ") exited unexpectedly", NULL};
    return finding->kind == KIND(EXCEPTION) && contains_any(finding->line, words);
}

/* A scheduler's OOM kill explains the deaths with no reason. With none, it stands by itself. */
static void add_oom_kill(struct pass *pass)
{
    const struct logged_error *oom_kill = &pass->reader->oom_kill;
    if (!oom_kill->kind || oom_kill->when.position < pass->reader->restart_position)
        return;
    bool is_accounted_for = false;
    for (size_t i = 0; i < pass->count; i++) {
        Finding *finding = pass->findings[i];
        if ((finding->kind == KIND(KILLED) && finding->signal == SIGKILL) || misses_child(finding))
            finding->kind = KIND(HOST_OUT_OF_MEMORY);
        is_accounted_for |= finding->kind == KIND(HOST_OUT_OF_MEMORY) && !finding->was_survived;
    }
    if (!is_accounted_for)
        add_error(pass, oom_kill, NULL, false);
}

/* A script that ends on the shell's complaint has failed of it. */
static void add_last_complaint(struct pass *pass)
{
    const struct log_reader *reader = pass->reader;
    if (reader->is_whole && !pass->count && !reader->has_trained && reader->complaint.kind &&
        reader->complaint.when.position == reader->now.position)
        add_error(pass, &reader->complaint, NULL, false);
}

/* Slurm also "cancels" a step in which a task has failed, and that is no stop from outside. */
static bool was_stopped_from_outside(const struct pass *pass)
{
    const struct log_reader *reader = pass->reader;
    if (!reader->stop.kind || reader->stop.was_outlived)
        return false;
    if (reader->stop.kind != KIND(STOPPED_BY_LAUNCHER))
        return true;
    for (size_t i = 0; i < reader->ending_count; i++) {
        const struct ending *ending = reader->endings[i];
        if (!is_stale(pass, ending) && ending->when.position < reader->stop.when.position &&
            ending->ended != BY_LAUNCHER && ending->signal != SIGTERM)
            return false;
    }
    return true;
}

static void survey_endings(struct pass *pass)
{
    const char *first_host = NULL;
    for (size_t i = 0; i < pass->reader->ending_count; i++) {
        const struct ending *ending = pass->reader->endings[i];
        if (is_stale(pass, ending))
            continue;
        pass->has_own_failure |= ending->ended == BY_ITSELF && kind_of(ending) != KIND(UNKNOWN) &&
                                 ending->signal != SIGABRT;
        first_host = first_host ? first_host : ending->host;
        pass->are_nodes_mixed |= ending->host && !text_equal(ending->host, first_host);
    }
    pass->is_stopped = was_stopped_from_outside(pass);
}

/* Tasks that share a host, and start no processes of their own, are the ranks. */
static void take_tasks_for_ranks(struct pass *pass)
{
    struct table hosts = {0};
    bool shares_host = false, has_inner_ranks = false;
    for (size_t i = 0; i < pass->reader->writer_count; i++)
        has_inner_ranks |= pass->reader->writers[i]->has_launcher;
    for (size_t i = 0; i < pass->reader->ending_count; i++) {
        struct ending *ending = pass->reader->endings[i];
        if (!ending->is_of_task || !ending->host)
            continue;
        uint64_t host = text_hash(ending->host, strlen(ending->host));
        const struct ending *other = table_get(&hosts, 0, host);
        shares_host |= other && other->id.task != ending->id.task;
        table_put(&hosts, 0, host, ending);
    }
    free(hosts.slots);
    for (size_t i = 0; i < pass->count; i++) {
        const Finding *finding = pass->findings[i];
        has_inner_ranks |=
            HAS(finding, rank) && HAS(finding, task) && finding->rank != finding->task;
    }
    for (size_t i = 0; shares_host && !has_inner_ranks && i < pass->count; i++)
        if (HAS(pass->findings[i], task))
            SET(pass->findings[i], rank, pass->findings[i]->task);
}

static int compare_positions(const void *a, const void *b)
{
    const Finding *first = *(Finding *const *)a, *second = *(Finding *const *)b;
    if (first->position != second->position)
        return first->position < second->position ? -1 : 1;
    return (first->task > second->task) - (first->task < second->task);
}

Finding **log_reader_findings(const struct log_reader *reader, struct arena *arena, size_t *count)
{
    AUTO_FREE struct writer_tally *tallies = xcalloc(reader->writer_count + 1, sizeof *tallies);
    size_t most = reader->writer_count + reader->ending_count + 4 + 2 * MOST_SILENT_RANKS;
    struct pass pass = {
        .reader = reader,
        .arena = arena,
        .tallies = tallies,
        .findings = arena_array(arena, most, sizeof(Finding *)),
    };
    add_errors(&pass);
    survey_endings(&pass);
    add_endings(&pass);
    add_oom_kill(&pass);
    if (pass.is_stopped)
        add_error(&pass, &reader->stop, NULL, false);
    if (error_is_live(reader, &reader->trap))
        add_error(&pass, &reader->trap, NULL, false)->is_trap = true;
    add_last_complaint(&pass);
    if (reader->is_whole) {
        take_tasks_for_ranks(&pass);
        pass.count = silent_ranks_add(reader, pass.findings, pass.count, arena);
    }
    qsort(pass.findings, pass.count, sizeof(Finding *), compare_positions);
    *count = pass.count;
    return pass.findings;
}
