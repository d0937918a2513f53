/* Which variables are compared, and which of their values may be shown. */
#include <limits.h>
#include <unistd.h>

#include "evidence/secrets.h"
#include "facts.h"

enum { LONGEST_SHOWN = 120, HEX_DIGITS_OF_ID = 12, SHORTEST_HOST_NAME = 3 };

/* clang-format off */
static const char *const shown_prefixes[] = {
    "NCCL_", "RCCL_", "TORCH_NCCL_", "GLOO_", "UCX_", "FI_", "NVSHMEM_", "CUBLAS_", "CUDNN_",
    "CUDA_LAUNCH_", "CUDA_DEVICE_", "CUDA_MODULE_", "PYTORCH_", "NVTE_", "XLA_", "TORCH_DISTRIBUTED_",
    "OMP_NUM_THREADS", "MKL_NUM_THREADS", NULL};

/* Launchers, schedulers and shells give each task its own values of these. */
static const char *const launchers_prefixes[] = {
    "_", "ROLLCALL_", "SLURM", "SRUN_", "SBATCH_", "OMPI_", "OPAL_", "PRTE_", "PMI", "HYDI_",
    "HYDRA_CONTROL", "I_MPI_HYDRA", "I_MPI_INFO", "MPI", "MV2_COMM", "PALS_", "PBS_", "LSB_", "LSF_",
    "JSM_", "FLUX_", "HWLOC_", "PET_", "TORCHELASTIC_", "TF_CONFIG", "CLUSTER_SPEC", "KUBERNETES_",
    "JOB_", "JOBSET_", "VC_", "VK_", "LWS_", "RAY_", "SM_", "TPU_WORKER", "GPU_DEVICE_", "ZE_AFFINITY",
    "NCCL_HOSTID", "NCCL_DEBUG_FILE", "SSH_", "XDG_", "DBUS_", "BASH_FUNC_", "LD_PRELOAD", "OLDPWD",
    "SHLVL", "TERM", "DISPLAY", "KRB5", NULL};

/* A name with one of these among its words is about the task's own place. */
static const char *const words_of_place[] = {
    "RANK", "LOCAL", "INDEX", "HOST", "HOSTNAME", "NODE", "NODENAME", "POD", "ADDR", "ADDRESS", "IP",
    "PORT", "PID", "UID", "UUID", "FD", "ZONE", "RACK", "VISIBLE", "TMPDIR", "TTY", "SESSION", NULL};
/* clang-format on */

static const char *const words_of_id[] = {"ID", "NAME", "TASK", "WORKER", "PROCESS", NULL};

static bool starts_with_any(const char *name, const char *const *prefixes)
{
    while (*prefixes && !text_after(name, *prefixes))
        prefixes++;
    return *prefixes;
}

static bool has_any_word(const char *name, const char *const *words)
{
    AUTO_FREE char *padded = xasprintf("_%s_", name);
    for (; *words; words++) {
        AUTO_FREE char *word = xasprintf("_%s_", *words);
        if (strstr(padded, word))
            return true;
    }
    return false;
}

static bool looks_like_id(const char *name, const char *value, const char *host)
{
    for (const char *at = value; *at; at++)
        if (strspn(at, "0123456789abcdef-") >= HEX_DIGITS_OF_ID)
            return true;
    return has_any_word(name, words_of_id) ||
           (strlen(host) >= SHORTEST_HOST_NAME && strstr(value, host));
}

static bool may_show(const char *name, const char *value, struct arena *arena)
{
    return starts_with_any(name, shown_prefixes) && !name_looks_secret(name) &&
           strlen(value) <= LONGEST_SHOWN && text_is_plain(value) &&
           text_equal(secrets_mask(&(struct secrets){0}, value, arena), value);
}

static void add_variable(struct draft *draft, const char *variable, const char *host)
{
    const char *equals = strchrnul(variable, '='), *value = *equals ? equals + 1 : NULL;
    const char *name = arena_strndup(draft->arena, variable, (size_t)(equals - variable));
    if (starts_with_any(name, launchers_prefixes) ||
        (has_any_word(name, words_of_place) && !starts_with_any(name, shown_prefixes)))
        return;
    const char *fact = arena_printf(draft->arena, VARIABLE_PREFIX "%s", name);
    if (!value)
        draft_add_digest(draft, fact, FACT_UNKNOWN, "", 0);
    else if (name_looks_secret(name))
        draft_add_digest(draft, fact, FACT_DIGEST, "", 0);
    else if (may_show(name, value, draft->arena))
        draft_add(draft, fact, "%s", value);
    else
        draft_add_digest(draft, fact,
                         looks_like_id(name, value, host) ? FACT_DIGEST_OF_ID : FACT_DIGEST, value,
                         strlen(value));
}

void draft_add_variables(struct draft *draft, const struct text_list *variables)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    host[strcspn(host, ".")] = '\0';
    for (size_t i = 0; i < variables->count; i++)
        add_variable(draft, variables->items[i], host);
}
