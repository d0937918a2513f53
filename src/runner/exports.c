/* The note is "JOB TASK NAME=HASH ...", where JOB and TASK are hashes too. */
#include "runner/exports.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"

#define JOB_UID_VARIABLE "ROLLCALL_JOB_UID"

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

void exports_describe(struct buf *note, const struct buf *assignments)
{
    buf_printf(note, "%" PRIx64 " %" PRIx64, hash_of_variables(job_variables),
               hash_of_variables(task_variables));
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
    for (char *hash; (hash = strsep(&rest, " "));) {
        const char *name = strsep(&hash, "=");
        if (is_hash(hash, hash_of(getenv(name))) &&
            !(is_same_job && text_equal(name, JOB_UID_VARIABLE)))
            unsetenv(name);
    }
    unsetenv(EXPORTS_VARIABLE);
}
