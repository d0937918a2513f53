/* Detection from start to end: the flags, the launcher, what follows from both, and the checks. */
#include "task/launchers/detect.h"

#include "base/endpoint.h"
#include "base/limits.h"
#include "base/text.h"
#include "launchers.h"

static bool check_number(const char *flag, long number, long min, long max, struct error *err)
{
    return number == UNKNOWN || (number >= min && number <= max) ||
           fail(err, ERR_MALFORMED, "%s: expected a whole number from %ld to %ld, got %ld", flag,
                min, max, number);
}

static bool check_name(const char *flag, const char *text, struct error *err)
{
    if (!text)
        return true;
    if (!*text || strlen(text) > MAX_ID_BYTES)
        return fail(err, ERR_MALFORMED, "%s: expected 1 to %d bytes", flag, MAX_ID_BYTES);
    return text_is_plain(text) ||
           fail(err, ERR_MALFORMED, "%s: expected UTF-8 text without control characters", flag);
}

static bool check_names(const struct task_overrides *flags, struct error *err)
{
    if (flags->launcher && !launcher_named(flags->launcher)) {
        AUTO_BUF struct buf names = {0};
        launcher_list_names(&names);
        return fail(err, ERR_MALFORMED, "--launcher: expected one of %s; got \"%.100s\"",
                    buf_text(&names), flags->launcher);
    }
    struct endpoint endpoint;
    if (flags->coordinator &&
        (!endpoint_parse(flags->coordinator, &endpoint, err) || !*endpoint.host || !endpoint.port))
        return fail(err, ERR_MALFORMED,
                    "--coordinator: expected HOST, HOST:PORT or [V6]:PORT, got \"%.100s\"",
                    flags->coordinator);
    if (flags->subdomain && (!endpoint_parse(flags->subdomain, &endpoint, err) ||
                             strchr(flags->subdomain, ':') || *flags->subdomain == '.'))
        return fail(err, ERR_MALFORMED,
                    "--subdomain: expected the name of a headless Service, got \"%.100s\"",
                    flags->subdomain);
    return check_name("--job", flags->job, err) && check_name("--node-name", flags->node, err) &&
           check_name("--job-uid", flags->job_uid, err) && check_name("--role", flags->role, err) &&
           check_name("--namespace", flags->namespace, err);
}

bool task_check_overrides(const struct task_overrides *overrides, struct error *err)
{
    long num_nodes = overrides->num_nodes;
    return check_names(overrides, err) &&
           check_number("--index", overrides->index, 0, MAX_PROCESSES - 1, err) &&
           check_number("--num-nodes", num_nodes, 1, MAX_HOSTS, err) &&
           check_number("--node-rank", overrides->node_rank, 0, MAX_HOSTS - 1, err) &&
           check_number("--coordinator-port", overrides->coordinator_port, 1, UINT16_MAX, err) &&
           check_number("--nproc-per-node", overrides->nproc_per_node, 1, MAX_PROCESSES, err);
}

static void take_overrides(struct detection *d)
{
    const struct task_overrides *flags = &d->inputs->overrides;
    struct facts *f = &d->facts;
    set_text(d, &f->job, flags->job, "--job");
    set_text(d, &f->job_uid, flags->job_uid, "--job-uid");
    set_text(d, &f->namespace, flags->namespace, "--namespace");
    set_role(d, flags->role, "--role");
    set_number(&f->index, flags->index, "--index");
    set_number(&f->node_rank, flags->node_rank, "--node-rank");
    set_number(&f->num_nodes, flags->num_nodes, "--num-nodes");
    set_number(&f->nproc_per_node, flags->nproc_per_node, "--nproc-per-node");
    set_number(&f->coordinator_port, flags->coordinator_port, "--coordinator-port");
    set_coordinator(d, flags->coordinator, "--coordinator");
}

static void take_place(struct detection *d)
{
    struct facts *f = &d->facts;
    want(d, &f->namespace, "POD_NAMESPACE");
    take_text(d, &f->namespace, "MILES_K8S_NAMESPACE");
    take_text(d, &f->namespace, "POD_NAMESPACE");
    AUTO_FREE char *file = xstrdup(d->inputs->account_namespace);
    if (file && *text_trim(file))
        set_text(d, &f->namespace, text_trim(file), "service account");

    set_text(d, &f->node, d->inputs->overrides.node, "--node-name");
    take_text(d, &f->node, "NODE_NAME");
    take_text(d, &f->node, "SLURMD_NODENAME");

    want(d, &f->host, "HOSTNAME");
    take_text(d, &f->host, "SLURMD_NODENAME");
    take_text(d, &f->host, "HOSTNAME");
    set_text(d, &f->host, d->inputs->kernel_hostname, "kernel");
}

/* With no launcher, the flags and torchrun's inputs are all there is. */
static void read_unmanaged(struct detection *d)
{
    d->task->unread_sign = find_unread_sign(d);
    take_torchrun_inputs(d);
    if (d->inputs->overrides.subdomain)
        d->peer_names = (struct peer_names){.stem = d->facts.job.text, .source = "--job"};
}

static void derive_ranks(struct detection *d)
{
    struct facts *f = &d->facts;
    if (f->num_nodes.number == 1 && !f->is_not_a_node)
        set_number(&f->node_rank, 0, f->num_nodes.source);
    if (d->launcher ? !f->role.wanted : f->node_rank.source != NULL)
        set_role(d, "worker", "default");
    if (!f->index.wanted)
        set_same(&f->index, f->rank.source ? &f->rank : &f->node_rank);

    if (d->inputs->overrides.nproc_per_node == 1 && !f->rank.source && !f->is_not_a_node) {
        set_same(&f->rank, &f->node_rank);
        set_same(&f->world_size, &f->num_nodes);
        set_number(&f->local_rank, 0, "--nproc-per-node");
    }
}

static void derive_chief(struct detection *d)
{
    struct facts *f = &d->facts;
    struct fact first = {.number = UNKNOWN};
    if (d->inputs->overrides.node_rank != UNKNOWN) {
        set_number(&first, f->node_rank.number == 0 && f->local_rank.number <= 0, "--node-rank");
        f->is_chief = first;
        d->starts_coordinator = UNKNOWN;
    }
    if (f->rank.source)
        set_number(&first, f->rank.number == 0, f->rank.source);
    if (f->node_rank.source)
        set_number(&first, f->node_rank.number == 0, f->node_rank.source);
    if (f->is_not_a_node || has_role(d, "chief"))
        set_number(&first, has_role(d, "chief"), f->role.source ? f->role.source : "default");
    set_same(&f->is_chief, &first);

    if (d->starts_coordinator == UNKNOWN)
        d->starts_coordinator = (first.source ? first.number : f->is_chief.number) == 1;
}

/* With no rank to go by, the coordinator's name tells whether this is its pod. */
static void recognise_coordinator(struct detection *d)
{
    const struct facts *f = &d->facts;
    const char *own = first_label(d, f->host.text);
    if (own && !f->node_rank.source && !f->rank.source && !f->is_not_a_node &&
        text_equal(own, first_label(d, f->coordinator_host.text)))
        d->starts_coordinator = true;
}

static void check_rank(struct detection *d, const struct fact *rank, const struct fact *count)
{
    if (d->failed || !rank->source || !count->source || rank->number < count->number)
        return;
    reject(d, rank->source, "rank %ld is out of range: %s gives a count of %ld", rank->number,
           count->source, count->number);
    d->err->code = CODE_RANK_OUT_OF_RANGE;
}

static void check_facts(struct detection *d)
{
    struct facts *f = &d->facts;
    if (f->node_rank.number >= MAX_HOSTS)
        reject(d, f->node_rank.source, "expected a node rank below %d", MAX_HOSTS);
    if (f->num_nodes.number > MAX_HOSTS)
        reject(d, f->num_nodes.source, "expected at most %d nodes", MAX_HOSTS);
    check_rank(d, &f->node_rank, &f->num_nodes);
    check_rank(d, &f->rank, &f->world_size);
    check_rank(d, &f->local_rank, &f->world_size);

    size_t listed = d->task->peers.count;
    if (listed && (long)listed != f->num_nodes.number && d->inputs->overrides.num_nodes == UNKNOWN)
        reject(d, f->num_nodes.source, "gives %ld nodes, but %s lists %zu", f->num_nodes.number,
               f->peers.source, listed);
}

static void publish(struct detection *d)
{
    struct task *task = d->task;
    struct facts *f = arena_alloc(d->arena, sizeof *f);
    *f = d->facts;
    task->facts = f;
    task->launcher = d->launcher ? d->launcher->name : NULL;
    task->job = f->job.text;
    /* Ranks that are numbered by a flag may span several of the launcher's jobs or steps. */
    const struct task_overrides *flags = &d->inputs->overrides;
    task->job_uid =
        flags->node_rank == UNKNOWN ? f->job_uid.text : arena_strdup(d->arena, flags->job_uid);
    task->node = f->node.text;
    task->pod_uid = arena_strdup(d->arena, lookup(d, "POD_UID"));
    task->namespace = f->namespace.text;
    task->host = f->host.text;
    task->role = f->role.text;
    task->is_chief = (int)f->is_chief.number;
    task->index = f->index.number;
    task->node_rank = f->node_rank.number;
    task->num_nodes = f->num_nodes.number;
    task->rank = f->rank.number;
    task->world_size = f->world_size.number;
    task->local_rank = f->local_rank.number;
    task->nproc_per_node = f->nproc_per_node.number;
    task->coordinator_host = f->coordinator_host.text;
    task->coordinator_port = f->coordinator_port.number;
    task->starts_coordinator = d->starts_coordinator == 1;
    task->has_default_port = text_equal(f->coordinator_port.source, "default") &&
                             !lookup(d, "MASTER_ADDR") && !lookup(d, "MASTER_PORT");
    task->tf_config = arena_strdup(d->arena, lookup(d, "TF_CONFIG"));
    task->has_own_rendezvous = lookup(d, "PET_RDZV_BACKEND") || lookup(d, "PET_RDZV_ENDPOINT");
}

static bool detect(struct detection *d)
{
    take_overrides(d);
    take_place(d);
    const char *chosen = d->inputs->overrides.launcher;
    const struct launcher *launcher = chosen ? launcher_named(chosen) : launcher_match(d, NULL);
    if (launcher)
        launcher_read(d, launcher);
    else
        read_unmanaged(d);

    take_own_coordinator(d);
    derive_ranks(d);
    derive_chief(d);
    check_facts(d);
    if (!d->failed)
        derive_peers(d);
    recognise_coordinator(d);
    note_contradictions(d);
    publish(d);
    return !d->failed;
}

struct task *task_detect(const struct task_inputs *inputs, struct error *err)
{
    struct task *task = xcalloc(1, sizeof *task);
    struct detection d;
    detection_init(&d, inputs, task, err);
    if (task_check_overrides(&inputs->overrides, err) && detect(&d))
        return task;
    err->kind = ERR_ENVIRONMENT;
    task_free(task);
    return NULL;
}
