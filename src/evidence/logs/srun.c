/* "srun: error: gpu02: tasks 0-2,5: Exited with exit code 1". */
#include <signal.h>

#include "internal.h"

static void record_task(struct log_reader *reader, struct writer *outer, int task,
                        const struct line *line, const char *outcome)
{
    bool is_out_of_memory = skip_word(outcome, "Out Of Memory") != NULL;
    int signal = signal_described(outcome);
    int status = -signal;
    read_status(skip_word(outcome, "Exited with exit code"), &status);
    if (!status && !is_out_of_memory)
        return;

    struct process_id id = NOBODY;
    id.task = task;
    struct ending *ending = ending_of(reader, outer, id);
    if (!ending)
        return;
    ending->is_of_task = true;
    set_host(&ending->host, skip_past(line->text, "srun: error: "));
    ending_set_line(ending, line->text);
    if (is_out_of_memory) {
        ending->kind = KIND(HOST_OUT_OF_MEMORY);
        reader->last_failed_exit = reader->now;
        return;
    }
    bool is_terminated = signal == SIGTERM || signal_in_exit_code(status) == SIGTERM;
    bool is_killed = signal == SIGKILL || signal_in_exit_code(status) == SIGKILL;
    if (is_terminated || is_killed)
        ending->ended = reader->is_step_ending ? BY_LAUNCHER : PERHAPS_BY_LAUNCHER;
    ending_set_status(reader, ending, status);
    if (is_killed && !reader->is_step_ending)
        reader->last_failed_exit = reader->now;
}

void srun_read_tasks(struct log_reader *reader, struct writer *outer, const struct line *line)
{
    const char *at = skip_past(line->text, ": task");
    const char *outcome = skip_past(at, ": ");
    if (!outcome)
        return;
    at = skip_spaces(*at == 's' ? at + 1 : at);
    int left = MAX_WORKERS;
    for (int first = 0; (at = skip_number(at, &first)); at = skip_word(at, ",")) {
        int last = first;
        if (*at == '-')
            at = skip_number(at + 1, &last);
        for (int task = first; task <= last && left > 0; task++, left--)
            record_task(reader, outer, task, line, outcome);
    }
}
