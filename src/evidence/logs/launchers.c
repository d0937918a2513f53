/* What launchers say in one line about the processes that they started. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "internal.h"
#include "phrases.h"

bool read_status(const char *at, int *status)
{
    at = skip_spaces(at);
    bool is_negative = at && *at == '-';
    if (!skip_number(is_negative ? at + 1 : at, status))
        return false;
    *status = is_negative ? -*status : *status;
    return true;
}

int signal_described(const char *description)
{
    static const struct {
        int number;
        const char *name, *words;
    } signals[] = {
        {SIGKILL, "SIGKILL", "Killed"},
        {SIGTERM, "SIGTERM", "Terminated"},
        {SIGSEGV, "SIGSEGV", "Segmentation fault"},
        {SIGABRT, "SIGABRT", "Aborted"},
        {SIGBUS, "SIGBUS", "Bus error"},
        {SIGILL, "SIGILL", "Illegal instruction"},
        {SIGFPE, "SIGFPE", "Floating point exception"},
        {SIGINT, "SIGINT", "Interrupt"},
        {SIGHUP, "SIGHUP", "Hangup"},
    };
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (skip_word(description, signals[i].name) || skip_word(description, signals[i].words))
            return signals[i].number;
    return 0;
}

void set_host(char **host, const char *at)
{
    if (!at)
        return;
    AUTO_FREE char *name = xstrndup(at, strcspn(at, " :,"));
    free(*host);
    *host = *name ? clipped_copy(name, MAX_HOST_BYTES) : NULL;
}

void start_quote(struct log_reader *reader, struct writer *outer, struct process_id id,
                 size_t indent)
{
    struct writer *child = writer_within(reader, outer, id);
    outer->is_quoting = true;
    outer->quoted = !error_is_live(reader, &child->error) ? child : NULL;
    outer->quote_indent = indent;
}

static struct ending *record(struct log_reader *reader, struct writer *outer, struct process_id id,
                             int status, const struct line *line)
{
    struct ending *ending = status ? ending_of(reader, outer, id) : NULL;
    if (ending) {
        ending_set_status(reader, ending, status);
        ending_set_line(ending, line->text);
    }
    return ending;
}

static int status_after(const struct line *line, const char *word)
{
    int status = 0;
    read_status(skip_past(line->text, word), &status);
    return status;
}

static void record_ended_by_launcher(struct log_reader *reader, struct writer *outer,
                                     const struct line *line)
{
    struct process_id id = NOBODY;
    skip_number(skip_past(strstr(line->text, "ing process "), "process "), &id.pid);
    outer->has_launcher = true;
    if (id.pid == NO_NUMBER || outer->was_stopped)
        return;
    struct ending *ending = ending_of(reader, outer, id);
    if (ending && !ending->line) {
        ending->ended = BY_LAUNCHER;
        ending_set_line(ending, line->text);
    }
}

static void read_torchrun_failure(struct log_reader *reader, struct writer *outer,
                                  const struct line *line)
{
    struct process_id id = NOBODY;
    id.local_rank = number_after(line->text, "local_rank:");
    id.pid = number_after(line->text, "(pid:");
    struct ending *ending = record(reader, outer, id, status_after(line, "(exitcode:"), line);
    if (ending)
        ending->ended = BY_ITSELF;
    outer->has_launcher = outer->may_restart = true;
}

static void read_torchrun_giving_up(UNUSED struct log_reader *reader, struct writer *outer,
                                    UNUSED const struct line *line)
{
    outer->has_launcher = true;
    outer->may_restart = false;
}

static void read_spawn_error(struct log_reader *reader, struct writer *outer,
                             const struct line *line)
{
    struct process_id id = NOBODY;
    id.local_rank = number_after(line->text, "-- Process");
    if (id.local_rank == NO_NUMBER)
        return;
    outer->has_launcher = true;
    record(reader, outer, id, 1, line);
    start_quote(reader, outer, id, 0);
}

static void read_spawn_exit(struct log_reader *reader, struct writer *outer,
                            const struct line *line)
{
    struct process_id id = NOBODY;
    id.local_rank = number_after(line->text, ": process");
    int signal = signal_described(skip_past(line->text, "with signal "));
    outer->has_launcher = true;
    record(reader, outer, id, signal ? -signal : status_after(line, "exit code"), line);
}

/* The command that DeepSpeed quotes is the last that it started, not the one that failed. */
static void read_deepspeed_exit(struct log_reader *reader, struct writer *outer,
                                const struct line *line)
{
    outer->has_launcher = true;
    record(reader, outer, NOBODY, status_after(line, "return code ="), line);
}

static void read_lightning_exit(struct log_reader *reader, struct writer *outer,
                                const struct line *line)
{
    struct process_id id = NOBODY;
    id.local_rank = number_after(line->text, "[rank:");
    id.pid = number_after(line->text, "with PID");
    outer->has_launcher = true;
    record(reader, outer, id, status_after(line, "terminated with code"), line);
}

/* tracebacks.c has left this exception alone only if it is a launcher's. */
static void read_called_process(struct log_reader *reader, struct writer *outer,
                                const struct line *line)
{
    int signal = signal_described(skip_past(line->text, "died with <Signals."));
    record(reader, outer, NOBODY, signal ? -signal : status_after(line, "exit status"), line);
}

static void read_mpirun_signal(struct log_reader *reader, struct writer *outer,
                               const struct line *line)
{
    struct process_id id = NOBODY;
    id.rank = id.task = number_after(line->text, "process rank");
    int pid = number_after(line->text, "with PID");
    id.pid = pid > 0 ? pid : NO_NUMBER;
    struct ending *ending = record(reader, outer, id, -status_after(line, "on signal"), line);
    if (ending) {
        ending->is_of_task = true;
        set_host(&ending->host, skip_past(line->text, "on node "));
    }
}

/* "Process name: [[4242,1],5]" or "[prterun-host-3310@1,5]". summaries.c reads what follows. */
static void read_mpirun_name(UNUSED struct log_reader *reader, struct writer *outer,
                             const struct line *line)
{
    const char *comma = strrchr(line->text, ',');
    outer->entry.id = NOBODY;
    replace_text(&outer->entry.host, NULL);
    skip_number(skip_word(comma, ","), &outer->entry.id.task);
    outer->entry.id.rank = outer->entry.id.task;
}

/* "MPI_ABORT was invoked on rank 5 in communicator MPI_COMM_WORLD". summaries.c reads the code. */
static void read_mpirun_abort(UNUSED struct log_reader *reader, struct writer *outer,
                              const struct line *line)
{
    outer->entry.id = NOBODY;
    replace_text(&outer->entry.host, NULL);
    /* Any other communicator numbers its ranks in its own way. */
    if (strstr(line->text, "communicator MPI_COMM_WORLD"))
        outer->entry.id.rank = outer->entry.id.task = number_after(line->text, "on rank");
}

/* "application called MPI_Abort(MPI_COMM_WORLD, 1) - process 5" from MPICH. */
static void read_mpich_abort(struct log_reader *reader, struct writer *outer,
                             const struct line *line)
{
    struct process_id id = NOBODY;
    id.rank = id.task = number_after(line->text, "- process");
    int status = exit_code_of_abort(status_after(line, "(MPI_COMM_WORLD,"));
    struct ending *ending = record(reader, outer, id, status, line);
    if (ending)
        ending->is_of_task = true;
}

/* "=   RANK 6 PID 2447372 RUNNING AT node9" from MPICH's and Intel's Hydra. */
static void read_hydra_process(UNUSED struct log_reader *reader, struct writer *outer,
                               const struct line *line)
{
    if (*line->text != '=')
        return;
    outer->entry.id = NOBODY;
    outer->entry.id.rank = outer->entry.id.task = number_after(line->text, "RANK");
    outer->entry.id.pid = number_after(line->text, "PID");
    set_host(&outer->entry.host, skip_past(line->text, "RUNNING AT "));
}

/* "x1000.hsn.example: rank 256 died from signal 11" from Cray's PALS. */
static void read_pals_exit(struct log_reader *reader, struct writer *outer, const struct line *line)
{
    struct process_id id = NOBODY;
    id.rank = id.task = number_after(line->text, "rank");
    int signal = status_after(line, "from signal");
    struct ending *ending = id.rank == NO_NUMBER ? NULL : ending_of(reader, outer, id);
    if (!ending)
        return;
    ending->is_of_task = true;
    ending->ended = signal == SIGTERM ? PERHAPS_BY_LAUNCHER : BY_ITSELF;
    if (!skip_word(line->text, "rank"))
        set_host(&ending->host, line->text);
    ending_set_status(reader, ending, signal ? -signal : status_after(line, "with code"));
    ending_set_line(ending, line->text);
}

/* vLLM's engine has a label, and what its worker printed as it died may have none. */
static void read_vllm_death(struct log_reader *reader, UNUSED struct writer *outer,
                            const struct line *line)
{
    struct process_id id = NOBODY;
    id.rank = number_after(line->text, "Worker-");
    struct ending *ending =
        ending_of(reader, writer_of(reader, &(struct line){.writer = NOBODY}), id);
    if (!ending)
        return;
    if (status_after(line, "(exit code:"))
        ending_set_status(reader, ending, status_after(line, "(exit code:"));
    ending_set_line(ending, line->text);
}

/* It matters only if the task then exits with the shell's status for it. */
static void read_complaint(struct log_reader *reader, UNUSED struct writer *outer,
                           const struct line *line)
{
    error_note(reader, &reader->complaint, KIND(UNKNOWN), line->text);
}

static void read_step_ending(struct log_reader *reader, UNUSED struct writer *outer,
                             UNUSED const struct line *line)
{
    reader->is_step_ending = true;
}

static void read_oom_kill(struct log_reader *reader, UNUSED struct writer *outer,
                          const struct line *line)
{
    error_note(reader, &reader->oom_kill, KIND(HOST_OUT_OF_MEMORY), line->text);
}

/* With "at some point" after it, the limit was only touched, and nothing was killed. */
static void read_memory_limit(struct log_reader *reader, struct writer *outer,
                              const struct line *line)
{
    if (!strstr(line->text, "at some point"))
        read_oom_kill(reader, outer, line);
}

/* The host in slurmstepd's own notice is the one that prints it, so only a launcher's is taken. */
static void read_node_failure(struct log_reader *reader, struct writer *outer,
                              const struct line *line)
{
    const char *host = skip_past(line->text, "Node failure on ");
    host = host ? host : skip_past(line->text, "] on node ");
    struct ending *ending = ending_of(reader, outer, NOBODY);
    reader->is_step_ending = true;
    if (!ending || (ending->host && !host))
        return;
    ending->kind = KIND(VANISHED);
    ending_set_line(ending, line->text);
    set_host(&ending->host, host);
}

static const struct {
    const char *phrase;
    void (*read)(struct log_reader *reader, struct writer *outer, const struct line *line);
    const char *needs; /* a second phrase, or NULL */
} remarks[] = {
    {"failed (exitcode: ", read_torchrun_failure},
    {" closing signal SIG", record_ended_by_launcher},
    {"ChildFailedError", read_torchrun_giving_up},
    {"Root Cause (first observed failure)", read_torchrun_giving_up},
    {" via signal SIGTERM", record_ended_by_launcher},
    {" terminated with the following error:", read_spawn_error},
    {"ProcessExitedException: process", read_spawn_exit},
    {"exits with return code = ", read_deepspeed_exit},
    {"Child process with PID ", read_lightning_exit},
    {"CalledProcessError: Command", read_called_process},
    {"noticed that process rank ", read_mpirun_signal},
    {"Process name: [", read_mpirun_name},
    {"MPI_ABORT was invoked on rank ", read_mpirun_abort},
    {"called MPI_Abort(MPI_COMM_WORLD,", read_mpich_abort},
    {" RUNNING AT ", read_hydra_process},
    {" died from signal ", read_pals_exit, "rank "},
    {" exited with code ", read_pals_exit, ": rank "},
    {" died unexpectedly", read_vllm_death, "Worker proc "},
    {": command not found", read_complaint},
    {": not found", read_complaint, "sh: "},
    {": No such file or directory", read_complaint, ": line "},
    {": Permission denied", read_complaint, ": line "},
    {"Node failure on ", read_node_failure},
    {"DUE TO NODE FAILURE", read_node_failure},
    {"Remote daemon: [", read_node_failure},
    {"srun: error: ", srun_read_tasks},
    {"Terminating StepId", read_step_ending},
    {"Terminating job step", read_step_ending},
    {"Job step aborted", read_step_ending},
    {"oom-kill event", read_oom_kill},
    {"oom_kill event", read_oom_kill},
    {" exceeded memory limit (", read_oom_kill},
    {"Exceeded job memory limit", read_memory_limit},
    {"PBS: job killed: mem ", read_oom_kill},
    {"PBS: job killed: vmem ", read_oom_kill},
    {"TERM_MEMLIMIT: job killed", read_oom_kill},
};

static struct phrase_index remark_index;

static void build_index(void)
{
    for (size_t i = 0; i < COUNT_OF(remarks); i++)
        phrases_add(&remark_index, remarks[i].phrase);
}

/* "job.sh: line 9:  4727 Killed  python train.py", or the signal's description alone. */
static bool read_shell_notice(struct log_reader *reader, const struct line *line)
{
    int number;
    const char *place = skip_number(skip_past(line->text, ": line "), &number);
    const char *notice = skip_spaces(skip_number(skip_spaces(skip_word(place, ":")), &number));
    if (!notice && is_upper(*line->text) &&
        (ends_with(line->text, line->size, "(core dumped)") || strcmp(line->text, "Killed") == 0 ||
         strcmp(line->text, "Segmentation fault") == 0))
        notice = line->text;
    /* A progress bar leaves its line unfinished. */
    if (!notice && (ends_with(line->text, line->size, "]Killed") ||
                    ends_with(line->text, line->size, "(core dumped)")))
        notice = skip_word(strrchr(line->text, ']'), "]");
    int signal = notice ? signal_described(notice) : 0;
    struct writer *writer = signal && signal != SIGTERM ? writer_of(reader, line) : NULL;
    if (!writer)
        return false;
    struct ending *ending = record(reader, writer->outer, NOBODY, -signal, line);
    if (ending) {
        ending->is_shells = true;
        ending->when = reader->now;
    }
    return true;
}

bool launchers_read(struct log_reader *reader, const struct line *line)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build_index);
    size_t row = phrases_find(&remark_index, 0, line->text, line->size);
    if (row == COUNT_OF(remarks) || (remarks[row].needs && !strstr(line->text, remarks[row].needs)))
        return read_shell_notice(reader, line);
    struct writer *writer = writer_of(reader, line);
    writer->outer->is_quoting = false;
    remarks[row].read(reader, writer->outer, line);
    return true;
}
