/*
 * A batch script or a shell can hold the variables of a step that it is not. The environment cannot
 * always tell, but SLURM_TASK_PID is always fresh, and /proc shows what that process is.
 */
#include "io/process/own_environment.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/text.h"
#include "io/process/tree.h"
#include "task/environment.h"

/* These are Slurm's own ids for the two steps that are no srun's. */
#define INTERACTIVE_STEP "4294967290"
#define BATCH_STEP "4294967291"

static bool read_arguments(pid_t pid, struct buf *arguments)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/cmdline", pid);
    struct error ignored;
    return file_read(path, MIB, arguments, &ignored) && *buf_text(arguments);
}

/* A shell that was given neither a script nor a command, such as "bash -l". */
static bool is_interactive_shell(const struct buf *arguments)
{
    const char *word = arguments->data;
    size_t length = strlen(word);
    if (length < 2 || !text_equal(word + length - 2, "sh"))
        return false;
    while ((word += strlen(word) + 1) < arguments->data + arguments->size)
        if (*word != '-')
            return false;
    return true;
}

static void correct_slurm_step(json_t *variables)
{
    const char *pid_text = getenv("SLURM_TASK_PID"), *job = getenv("SLURM_JOB_ID");
    uint64_t pid;
    struct process_status task;
    AUTO_BUF struct buf daemon = {0};
    AUTO_BUF struct buf arguments = {0};
    if (!job || !pid_text || !text_to_uint(pid_text, INT32_MAX, &pid) ||
        !process_read_status((pid_t)pid, &task) || !read_arguments(task.parent, &daemon) ||
        !read_arguments(task.pid, &arguments))
        return;
    AUTO_FREE char *title = xasprintf("slurmstepd: [%s.", job);
    const char *step = text_after(daemon.data, title);
    if (!step)
        return;
    if (text_after(step, "batch]"))
        json_object_set_new(variables, "SLURM_STEP_ID", json_string(BATCH_STEP));
    else if (getenv("SLURM_PTY_PORT") && is_interactive_shell(&arguments))
        json_object_set_new(variables, "SLURM_STEP_ID", json_string(INTERACTIVE_STEP));
    else
        json_object_del(variables, "SLURM_PTY_PORT");
}

json_t *process_own_environment(void)
{
    json_t *variables = environment_from_process(environ);
    if (getenv("SLURM_STEP_NODELIST"))
        correct_slurm_step(variables);
    return variables;
}
