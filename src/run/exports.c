/* The note is "JOB TASK PID NAME=HASH ...", where JOB and TASK are hashes too. */
#include "run/exports.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include "base/text.h"

#define JOB_UID_VARIABLE "ROLLCALL_JOB_UID"
#define URL_VARIABLE "ROLLCALL_URL"

enum { FIELD_PID = 2, FIELD_ENTRIES };

static const char *const job_variables[] = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID",
                                            NULL};
static const char *const task_variables[] = {
    "SLURM_STEP_ID", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK",       "PMIX_RANK",
    "PALS_RANKID",   "PBS_NODENUM",  "JSM_NAMESPACE_RANK",   "FLUX_TASK_RANK", NULL};

static uint64_t hash_of(const char *text)
{
    return text ? text_hash(text, strlen(text)) : 0;
}

static uint64_t hash_of_variables(const char *const *names)
{
    uint64_t hash = 0;
    for (; *names; names++)
        hash = hash * 31 + hash_of(getenv(*names));
    return hash;
}

static void add_entry(struct buf *note, const char *name, size_t name_size, const char *value)
{
    buf_printf(note, " %.*s=%" PRIx64, (int)name_size, name, hash_of(value));
}

/* The rest of the inherited note, from the space before that field. */
static const char *field_of_note(int field)
{
    const char *at = getenv(EXPORTS_VARIABLE);
    for (int i = 0; at && i < field; i++)
        at = strchr(at + !!i, ' ');
    return at ? at : "";
}

static pid_t outer_runner(void)
{
    return (pid_t)strtol(field_of_note(FIELD_PID), NULL, 10);
}

void exports_describe(struct buf *note, const struct buf *assignments, pid_t runner)
{
    buf_printf(note, "%" PRIx64 " %" PRIx64 " %d", hash_of_variables(job_variables),
               hash_of_variables(task_variables), runner ? runner : outer_runner());
    /* A note that was not stale is an outer `run`'s, whose variables are still set. */
    buf_puts(note, field_of_note(FIELD_ENTRIES));
    for (size_t at = 0; at < assignments->size; at += strlen(assignments->data + at) + 1) {
        const char *name = assignments->data + at;
        size_t size = strcspn(name, "=");
        /* The next job needs a token too, and a hash of it would help someone to guess it. */
        if (!text_after(name, "ROLLCALL_TOKEN="))
            add_entry(note, name, size, name + size + 1);
    }
    if (getenv(JOB_UID_VARIABLE))
        add_entry(note, JOB_UID_VARIABLE, strlen(JOB_UID_VARIABLE), getenv(JOB_UID_VARIABLE));
}

static bool is_hash(const char *text, uint64_t hash)
{
    return text && strtoull(text, NULL, 16) == hash;
}

void exports_forget_stale(void)
{
    AUTO_FREE char *note = xstrdup(getenv(EXPORTS_VARIABLE));
    if (!note)
        return;
    char *rest = note;
    bool is_same_job = is_hash(strsep(&rest, " "), hash_of_variables(job_variables));
    if (is_hash(strsep(&rest, " "), hash_of_variables(task_variables)) && is_same_job)
        return;
    strsep(&rest, " ");
    for (char *hash; (hash = strsep(&rest, " "));) {
        const char *name = strsep(&hash, "=");
        if (is_hash(hash, hash_of(getenv(name))) &&
            !(is_same_job && text_equal(name, JOB_UID_VARIABLE)))
            unsetenv(name);
    }
    unsetenv(EXPORTS_VARIABLE);
}

bool exports_are_of_outer_run(const char *url)
{
    AUTO_BUF struct buf entry = {0};
    add_entry(&entry, URL_VARIABLE, strlen(URL_VARIABLE), url);
    return url && strstr(field_of_note(FIELD_ENTRIES), buf_text(&entry)) && outer_runner() > 0 &&
           kill(outer_runner(), 0) == 0;
}
