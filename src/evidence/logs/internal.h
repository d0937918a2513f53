/*
 * What the reader remembers, and the parts that a line goes through:
 *
 *   lines.c, prefixes.c   make a clean line, and say whose it is
 *   margins.c             takes off what an unknown logger puts before each line
 *   own_lines.c           takes what rollcall itself printed
 *   launchers.c           takes what a launcher says, and records endings (endings.c)
 *   summaries.c           does the same for what it says over several lines
 *   tracebacks.c          takes tracebacks, and records errors (errors.c)
 *   messages.c            takes errors that are printed without a traceback
 *   watchdog.c            reads the counts of collectives in those
 *   silent_ranks.c        notes who has spoken, and whom others miss
 *   progress.c            sees all the rest
 *   live_errors.c         chooses the errors that count, when asked
 *   findings.c            matches endings with those errors
 */
#pragma once

#include "base/limits.h"
#include "base/table.h"
#include "diagnosis/kinds.h"
#include "evidence/logs/reader.h"
#include "excerpt.h"
#include "lines.h"
#include "prefixes.h"
#include "signatures.h"

enum {
    MAX_WRITERS = 3 * MAX_WORKERS,
    MAX_ENDINGS = 3 * MAX_WORKERS,
    MAX_HOST_BYTES = 253,
    /* Beyond a few live ones of each kind, an error keeps only the start of its line. */
    EXCERPTS_OF_A_KIND = 8,
    SHORT_LINE_BYTES = 200,
    KIND_LIMIT = 64,
    MOST_SILENT_RANKS = 8,
    /* A program that dies flushes this much of its stdout after its traceback. */
    STDOUT_BUFFER_BYTES = 8192,
    /* Others may get a step or two further before they miss a process that has failed. */
    PROGRESS_TO_CLEAR_ANOTHER = 3,
};

/* When a line was read. */
struct moment {
    uint64_t position, bytes, time_ns;
    uint64_t progress; /* how many lines of training output had been read */
};

/* How an error was printed, from the least telling to the most. */
enum error_form { AS_MESSAGE, AS_BARE_EXCEPTION, AS_FATAL_MESSAGE, AS_TRACEBACK };

/* How an exception is tied to the one printed before it. */
enum link { NO_LINK, RAISED_FROM, RAISED_WHILE_HANDLING, WRAPPED_BY_IT, FURTHER_MEMBER };

struct logged_error {
    Kind kind; /* unspecified if there is no error */
    enum error_form form;
    bool is_vague;
    bool is_wrapper;  /* the error itself may be quoted below it */
    bool is_guess;    /* it may be some other output that landed in the traceback */
    bool lacks_input; /* an earlier stage of the script may have failed to make that */
    bool may_precede_flush;
    bool was_logged, is_usual_at_exit;
    unsigned lines_after; /* ordinary ones, of the same writer */
    bool is_uncaught;     /* PyTorch's hook for uncaught exceptions printed it */
    bool was_caught;      /* its traceback starts within a function, and not at the program's top */
    Kind later_kind;      /* of a victim's error that followed a caught one, and was not caught */
    bool was_outlived;    /* its own process is known to have gone on */
    struct moment when;
    char *line;
    struct excerpt *excerpt; /* may be NULL */
};

struct traceback {
    unsigned open_count; /* more than one where unlabelled processes print at once */
    unsigned stray_lines;
    bool is_mixed, is_in_group, is_after_frame, has_launcher_frame;
    enum { START_UNSEEN, STARTS_AT_TOP, STARTS_IN_FUNCTION } start;
    enum { IN_MAIN, IN_BACKGROUND, IN_CLEANUP } place, next_place;
    enum link link;
    bool was_logged, is_announced_fatal;
    int quoted_rank;         /* one more than the rank whose traceback this repeats, or 0 */
    struct excerpt *excerpt; /* may be NULL */
};

struct collective {
    bool is_known, is_waiting, is_in_subgroup;
    int count;
    char operation[24]; /* empty unless it timed out */
};

struct silent_ranks {
    int first, end; /* of the ranks that have spoken */
    int missed[MOST_SILENT_RANKS];
    size_t missed_count;
    bool is_listing;
};

/* An entry of torchrun's summary, or a banner of an MPI launcher, as far as it has been read. */
struct summary_entry {
    struct process_id id;
    char *host;
    struct ending *ending;
};

/*
 * Whoever wrote the lines that have the same prefixes. With a rank, that is one process. With none,
 * it is an *outer* writer: a task, a pod or the whole log, which may hold many processes.
 */
struct writer {
    size_t number;
    uint64_t label;
    struct writer *outer; /* itself, if it is one */
    struct process_id id;
    char *host;
    char *margin; /* may be NULL */
    bool is_margin_sure, has_watchdogs_rank;

    struct collective collective;
    struct traceback traceback;
    Kind lost_kind; /* of its last error, if an earlier one was kept instead */
    struct logged_error error;
    bool is_before_reason;
    unsigned message_lines_left; /* that may yet belong to the error */
    enum { NO_DUMP, IN_DUMP, IN_CRASHED_THREAD } dump;
    unsigned error_count; /* of separate errors since the last training output */

    /* The rest is of outer writers only. */
    struct summary_entry entry;
    bool is_quoting;       /* the launcher is repeating a child's traceback */
    struct writer *quoted; /* that child, or NULL if its error is known already */
    size_t quote_indent;
    bool has_launcher; /* one that starts several processes within a task */
    bool may_restart;  /* torchrun has seen a failure, and has not given up */
    bool was_stopped;  /* from outside */
};

/* What a launcher says of the end of a process. */
struct ending {
    struct writer *outer;
    struct process_id id;
    char *host, *line;
    int exit_code, signal; /* or NO_NUMBER */
    Kind kind;             /* unspecified, unless the launcher says more than the status does */
    enum { BY_ITSELF, PERHAPS_BY_LAUNCHER, BY_LAUNCHER } ended;
    bool is_of_task, is_shells;
    struct moment when;
};

struct progress_bar {
    int count, total, advances;
};

struct log_reader {
    struct line_assembler streams[LOG_STREAMS];
    struct moment now;
    uint64_t revision;

    struct writer **writers;
    struct ending **endings;
    size_t writer_count, ending_count;
    struct table writer_table, ending_table;
    struct logged_error *with_excerpt[KIND_LIMIT][EXCERPTS_OF_A_KIND];
    unsigned open_excerpt_count;

    struct logged_error stop;      /* the job was told to stop */
    struct logged_error oom_kill;  /* the scheduler saw one, and does not say of whom */
    struct logged_error trap;      /* a GPU kernel gave up on a peer */
    struct logged_error complaint; /* the shell could not start a command */
    /* An error that made way for a vague one, which may yet prove to be another process's. */
    struct logged_error displaced;
    struct writer *displaced_from;
    struct moment last_error, last_failed_exit;
    uint64_t restart_position; /* what came before it, the job has got over */
    bool is_step_ending;       /* srun has begun to end the tasks */
    struct progress_bar bar;
    uint64_t seen_revision, progress_at_revision;
    struct step_tracker *steps; /* may be NULL */

    /* A whole log may tell of any rank, while a live one is of its own member. */
    bool is_whole, is_known_to_fail, has_trained, is_full;
    struct silent_ranks silent;
    char *verdict;      /* rollcall's last, or NULL */
    bool was_restarted; /* by rollcall, after that verdict */
};

static inline bool is_outer(const struct writer *writer)
{
    return writer->outer == writer;
}

/* MPI_Abort takes any number, and a negative one is no signal. */
static inline int exit_code_of_abort(int code)
{
    return code & 0xff;
}

/* writers.c. Once there are too many, those that make a writer give the whole log's. */
struct writer *writer_find(const struct log_reader *reader, uint64_t label, struct process_id id);
struct writer *writer_of(struct log_reader *reader, const struct line *line);
struct writer *writer_within(struct log_reader *reader, struct writer *outer, struct process_id id);
void writers_free(struct log_reader *reader);

/* errors.c. error_record() takes the excerpt over, and copies `text`. */
void error_record(struct log_reader *reader, struct writer *writer, struct logged_error error,
                  const char *text, enum link link);
void error_record_stop(struct log_reader *reader, struct writer *writer, Kind kind,
                       const char *text);
/* A line below the writer's error has told its kind, or its reason. */
void error_refine(struct log_reader *reader, struct writer *writer, Kind kind, const char *reason);
/* For one that is nobody's, and has no excerpt. */
void error_note(struct log_reader *reader, struct logged_error *slot, Kind kind, const char *text);
bool error_is_live(const struct log_reader *reader, const struct logged_error *error);

/* What is made of a writer's latest error. */
struct error_choice {
    bool is_live;     /* it was neither survived nor handled */
    bool is_repeated; /* it only echoes the error of a rank */
};

/* live_errors.c. Gives a choice for each writer, by its number. */
struct error_choice *live_errors_choose(const struct log_reader *reader, struct arena *arena);

/* endings.c. Gives the record of that process's end, or NULL once there are too many. */
struct ending *ending_of(struct log_reader *reader, struct writer *outer, struct process_id id);
/* A negative status is a signal, as Python has it. */
void ending_set_status(struct log_reader *reader, struct ending *ending, int status);
void ending_set_line(struct ending *ending, const char *text);
void endings_free(struct log_reader *reader);

/* Each of these says whether it took the line. */
bool launchers_read(struct log_reader *reader, const struct line *line);
bool summary_read(struct log_reader *reader, struct writer *outer, struct line *line);
bool tracebacks_read(struct log_reader *reader, struct writer *writer, const struct line *line);
bool messages_read(struct log_reader *reader, struct writer *writer, const struct line *line);

bool own_lines_read(struct log_reader *reader, const struct line *line);

/* own_lines.c. NULL if rollcall gave none. It has no cause if a restart followed. */
Diagnosis *own_lines_verdict(const struct log_reader *reader, struct arena *arena);

/* margins.c */
void margin_propose(struct writer *writer, const struct line *header);
void margin_strip(struct writer *writer, struct line *line);

/* watchdog.c */
int watchdog_rank(const char *text);
void watchdog_read(struct writer *writer, const struct line *line);
GroupCount *watchdog_count(const struct writer *writer, struct arena *arena);

/* silent_ranks.c. The last adds up to twice MOST_SILENT_RANKS findings, and gives the new count. */
void silent_ranks_note_speaker(struct silent_ranks *silent, int rank);
void silent_ranks_read(struct log_reader *reader, const struct line *line);
size_t silent_ranks_add(const struct log_reader *reader, Finding **findings, size_t count,
                        struct arena *arena);

/* srun.c */
void srun_read_tasks(struct log_reader *reader, struct writer *outer, const struct line *line);

/* progress.c */
void progress_line_read(struct log_reader *reader, struct writer *writer, const struct line *line);
bool progress_is_in(const struct line *line);
void progress_note_restart(struct log_reader *reader);

/* launchers.c: what the parts above share. */
bool read_status(const char *at, int *status);
int signal_described(const char *description);
void set_host(char **host, const char *at);
void start_quote(struct log_reader *reader, struct writer *outer, struct process_id id,
                 size_t indent);
