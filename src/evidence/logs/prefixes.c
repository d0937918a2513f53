/* Each take_ function returns what follows its prefix, or NULL if the text has none. */
#include "prefixes.h"

#include "base/text.h"

enum { LONGEST_ACTOR_NAME = 200 };

uint64_t label_of_task(int task)
{
    return (uint64_t)task + 1;
}

/* One space belongs to the prefix. Any more are the line's own indentation. */
static const char *skip_gap(const char *at)
{
    return at && *at == ' ' ? at + 1 : at;
}

static const char *skip_gap_or_end(const char *at)
{
    return at && (*at == ' ' || !*at) ? skip_gap(at) : NULL;
}

static bool has_rank(const struct line *line)
{
    return line->writer.rank != NO_NUMBER || line->writer.local_rank != NO_NUMBER;
}

static const char *take_task(struct line *line, const char *rest, int task)
{
    if (!rest || line->writer.task != NO_NUMBER || has_rank(line))
        return NULL;
    line->writer.task = task;
    line->label = label_of_task(task);
    return rest;
}

/* "[rank3]: " from PyTorch. Of two, the first is torchrun's, whose role was named "rank". */
static const char *take_rank(struct line *line, const char *at)
{
    int rank = NO_NUMBER;
    const char *rest = skip_word(skip_number(skip_word(at, "[rank"), &rank), "]:");
    if (!rest)
        return NULL;
    if (line->writer.rank != NO_NUMBER && line->writer.pid == NO_NUMBER)
        line->writer.local_rank = line->writer.rank;
    line->writer.rank = rank;
    return skip_gap(rest);
}

/* "[default0]:" from torchrun --tee. */
static const char *take_local_rank(struct line *line, const char *at)
{
    int local_rank = NO_NUMBER;
    const char *rest = skip_word(skip_number(skip_word(at, "[default"), &local_rank), "]:");
    if (rest)
        line->writer.local_rank = local_rank;
    return rest;
}

/* "[1,3]<stderr>:" from mpirun --tag-output, and "[3]<stderr>:" from horovodrun. */
static const char *take_mpi_tag(struct line *line, const char *at)
{
    int task = NO_NUMBER;
    at = skip_number(at + 1, &task);
    if (at && *at == ',')
        at = skip_number(at + 1, &task);
    const char *rest = skip_word(at, "]<stderr>:");
    rest = take_task(line, rest ? rest : skip_word(at, "]<stdout>:"), task);
    /* Open MPI 5 adds a space and 4 does not. Python indents by twos, which tells them apart. */
    return rest && strspn(rest, " ") % 2 ? rest + 1 : rest;
}

/* " 3: " from srun --label. */
static const char *take_srun_label(struct line *line, const char *at)
{
    int task = NO_NUMBER;
    const char *rest = skip_gap_or_end(skip_word(skip_number(skip_spaces(at), &task), ":"));
    return take_task(line, rest, task);
}

/* "[pod/bert-1/trainer] " from kubectl logs --prefix. */
static const char *take_pod(struct line *line, const char *at)
{
    const char *name = skip_word(at, "[pod/");
    const char *rest = skip_gap_or_end(skip_past(name, "]"));
    if (!rest)
        return NULL;
    line->host = name;
    line->host_size = strcspn(name, "/]");
    line->label = text_hash(name, line->host_size);
    return rest;
}

/* "VllmWorker rank=3", or "Worker_TP3" where there is no other kind of parallelism. */
static int rank_of_worker(const char *name, const char *end)
{
    char copy[LONGEST_ACTOR_NAME + 1];
    *(char *)mempcpy(copy, name, (size_t)(end - name)) = '\0';
    if (!strstr(copy, "Worker") || strstr(copy, "PP") || strstr(copy, "DP"))
        return NO_NUMBER;
    return number_after(copy, strstr(copy, "rank=") ? "rank=" : "TP");
}

/* "(RayTrainWorker pid=88, ip=10.0.0.7) " from Ray's driver or vLLM. A name may hold brackets. */
static const char *take_ray_actor(struct line *line, const char *at)
{
    const char *pid = memmem(at, strnlen(at, LONGEST_ACTOR_NAME), "pid=", 4);
    const char *close = pid ? strchr(pid, ')') : NULL;
    const char *after_pid = close ? skip_number(pid + strlen("pid="), &line->writer.pid) : NULL;
    if (!after_pid)
        return NULL;
    if (!has_rank(line))
        line->writer.rank = rank_of_worker(at, pid);
    const char *address = skip_word(after_pid, ", ip=");
    if (address) {
        line->host = address;
        line->host_size = strcspn(address, ",)");
    }
    line->label = text_hash(pid, (size_t)(close - pid));
    return skip_gap(close + 1);
}

/* "2026-03-14T09:26:53.1Z " from kubectl and docker, and "stderr F " from a container runtime. */
static const char *take_timestamp(const char *at)
{
    int part;
    at = skip_word(skip_number(at, &part), "-");
    at = skip_word(skip_number(at, &part), "-");
    at = skip_word(skip_number(at, &part), "T");
    if (!at)
        return NULL;
    at = skip_gap_or_end(at + strspn(at, "0123456789:.,+-Z"));
    const char *rest = skip_word(at, "stderr F");
    rest = rest ? rest : skip_word(at, "stdout F");
    return rest ? skip_gap(rest) : at;
}

/* "E0314 09:26:53.493 7100 api.py:12] ", which c10 starts with a bracket and may leave undated. */
static const char *take_glog(struct line *line, const char *at)
{
    bool is_bracketed = *at == '[';
    at += is_bracketed;
    char severity = *at;
    if (!severity || !strchr("VIWEF", severity))
        return NULL;
    int part;
    const char *time = skip_word(skip_number(at + 1, &part), " ");
    bool is_dated = skip_word(skip_number(time, &part), ":") != NULL;
    const char *rest = is_dated || (is_bracketed && at[1] == ' ') ? skip_past(at, "]") : NULL;
    if (!rest || !is_digit(rest[-2]))
        return NULL;
    line->severity = severity;
    return skip_gap(rest);
}

/* "gpu02: " from pdsh, and "worker-1  | " from Compose. The digit tells them from plain words. */
static const char *take_host(struct line *line, const char *at)
{
    if (line->label || has_rank(line) || line->severity)
        return NULL;
    size_t size = 0;
    bool has_digit = false;
    for (; is_lower(at[size]) || is_digit(at[size]) || at[size] == '-' || at[size] == '_'; size++)
        has_digit |= is_digit(at[size]);
    if (!has_digit)
        return NULL;
    const char *bar = at[size] == ' ' ? skip_word(skip_spaces(at + size), "|") : NULL;
    const char *rest = skip_gap_or_end(bar ? bar : skip_word(at + size, ":"));
    if (!rest)
        return NULL;
    line->label = text_hash(at, size);
    /* Before other text, the name may as well be a device's. */
    if (skip_word(rest, "[rank") || skip_word(rest, "Traceback")) {
        line->host = at;
        line->host_size = size;
    }
    return rest;
}

static const char *take_bracketed(struct line *line, const char *at)
{
    switch (at[1]) {
    case 'r':
        return take_rank(line, at);
    case 'd':
        return take_local_rank(line, at);
    case 'p':
        return take_pod(line, at);
    default:
        return is_digit(at[1]) ? take_mpi_tag(line, at) : take_glog(line, at);
    }
}

static const char *take_prefix(struct line *line, const char *at)
{
    if (*at == '[')
        return take_bracketed(line, at);
    if (*at == '(')
        return take_ray_actor(line, at);
    if (is_upper(*at))
        return take_glog(line, at);
    if (is_lower(*at))
        return take_host(line, at);
    const char *rest = take_timestamp(at);
    return rest ? rest : take_srun_label(line, at);
}

void prefixes_strip(struct line *line)
{
    for (const char *rest; (rest = take_prefix(line, line->text));) {
        line->size -= (size_t)(rest - line->text);
        line->text = rest;
    }
}

const char *prefixes_find_intruder(const struct line *line)
{
    for (const char *at = line->text; (at = strchr(at, '[')); at++) {
        struct line scratch = {.writer = NOBODY};
        if (at > line->text && (take_rank(&scratch, at) || take_local_rank(&scratch, at)))
            return at;
    }
    return NULL;
}
