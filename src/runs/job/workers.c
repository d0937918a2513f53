#include "workers.h"

#include <stdlib.h>

#include "base/limits.h"
#include "base/text.h"

typedef Ray__Rpc__ExportTrainRunEventData__FrameworkVersionsEntry VersionEntry;

static const Evidence *evidence_from(const struct chief *chief, size_t rank)
{
    static const Evidence none = ROLLCALL__V1__EVIDENCE__INIT;
    const Evidence *evidence = chief->holders[rank].report.evidence.message;
    return evidence ? evidence : &none;
}

static Worker *worker_of_member(const struct chief *chief, size_t rank, Resources *resources,
                                struct arena *arena)
{
    const struct rank_holder *holder = &chief->holders[rank];
    const Evidence *evidence = evidence_from(chief, rank);
    const struct member_row *row = &chief->roster.members[rank];
    Worker *worker = message_new(ATTEMPT_SUBTYPE(train_worker), arena);
    worker->world_rank = (int32_t)rank;
    worker->node_rank = holder->node_rank;
    worker->local_rank = holder->local_rank;
    worker->pid = evidence->n_processes == 1 ? (int32_t)evidence->processes[0]->pid : holder->pid;
    worker->node_ip = (char *)row->ip;
    if (row->node)
        worker->node_id = (ProtobufCBinaryData){strlen(row->node), (uint8_t *)row->node};
    worker->resources = resources;
    return worker;
}

Worker **workers_of_members(const struct chief *chief, Resources *resources, struct arena *arena)
{
    Worker **workers = arena_array(arena, chief->roster.expected, sizeof *workers);
    for (size_t rank = 0; rank < chief->roster.expected; rank++)
        workers[rank] = worker_of_member(chief, rank, resources, arena);
    return workers;
}

static int compare_workers(const void *left, const void *right)
{
    const Worker *a = *(Worker *const *)left, *b = *(Worker *const *)right;
    return a->world_rank != b->world_rank
               ? (a->world_rank > b->world_rank) * 2 - 1
               : (a->node_rank > b->node_rank) - (a->node_rank < b->node_rank);
}

/* As Ray has them: "NVIDIA H100 80GB HBM3" gives a sliver of accelerator_type:H100. */
static Resources *gpus_of_each_process(const Evidence *evidence, struct arena *arena)
{
    const Hardware *hardware = evidence->hardware;
    const char *model = strchr(hardware->gpu_model, ' ');
    model = model ? model + 1 : hardware->gpu_model;
    double count = (double)hardware->gpu_count / (double)evidence->n_processes;
    size_t listed = evidence->processes[0]->n_gpu_ids;
    Resources *resources = message_new(ATTEMPT_SUBTYPE(train_resources), arena);
    resources->resources = arena_array(arena, 2, sizeof *resources->resources);
    for (; resources->n_resources < 2; resources->n_resources++)
        resources->resources[resources->n_resources] =
            message_new(ATTEMPT_SUBTYPE(train_resources__resources_entry), arena);
    resources->resources[0]->key = "GPU";
    resources->resources[0]->value = listed && (double)listed < count ? (double)listed : count;
    resources->resources[1]->key =
        arena_printf(arena, "accelerator_type:%.*s", (int)strcspn(model, " -"), model);
    resources->resources[1]->value = 0.001;
    return resources;
}

static size_t add_processes(Worker **workers, const struct chief *chief, size_t rank,
                            Resources *resources, struct arena *arena)
{
    const Evidence *evidence = evidence_from(chief, rank);
    if (evidence->n_processes && evidence->hardware && evidence->hardware->gpu_count)
        resources = gpus_of_each_process(evidence, arena);
    size_t count = 0;
    for (size_t i = 0; i < evidence->n_processes; i++) {
        const Process *process = evidence->processes[i];
        if (!HAS(process, rank))
            continue;
        Worker *worker = workers[count++] = worker_of_member(chief, rank, resources, arena);
        worker->world_rank = (int32_t)process->rank;
        worker->pid = (int32_t)process->pid;
        worker->gpu_ids = process->gpu_ids;
        worker->n_gpu_ids = process->n_gpu_ids;
        /* Where no launcher numbered a member's processes, their ranks put them in order. */
        for (size_t other = 0; other < evidence->n_processes; other++)
            worker->local_rank += HAS(evidence->processes[other], rank) &&
                                  evidence->processes[other]->rank < process->rank;
        if (HAS(process, local_rank))
            worker->local_rank = (int32_t)process->local_rank;
    }
    return count;
}

void workers_revise(AttemptRecord *attempt, const struct chief *chief, struct arena *arena)
{
    size_t most = 0, count = 0, members = chief->roster.expected;
    bool are_members_ranks = true;
    for (size_t rank = 0; rank < members; rank++) {
        const Evidence *evidence = evidence_from(chief, rank);
        most += evidence->n_processes ? evidence->n_processes : 1;
        for (size_t i = 0; i < evidence->n_processes; i++)
            are_members_ranks &=
                !HAS(evidence->processes[i], rank) || evidence->processes[i]->rank == rank;
    }
    /* A chief that has restarted may know less than its record does. */
    if (!attempt->n_workers || most > MAX_WORKERS ||
        (most == members && attempt->n_workers > members))
        return;
    Resources *resources = attempt->workers[0]->resources;
    Worker **workers = arena_array(arena, most, sizeof *workers);
    for (size_t rank = 0; rank < members; rank++) {
        size_t added = add_processes(workers + count, chief, rank, resources, arena);
        count += added;
        /* A member's number is no guide to its ranks once any member has several. */
        if (added || !are_members_ranks)
            continue;
        Worker *worker = workers[count++] = worker_of_member(chief, rank, resources, arena);
        if (!chief->holders[rank].heard_at && attempt->n_workers == members)
            *worker = *attempt->workers[rank];
    }
    qsort(workers, count, sizeof *workers, compare_workers);
    attempt->workers = workers;
    attempt->resources = arena_array(arena, count, sizeof *attempt->resources);
    attempt->n_workers = attempt->n_resources = count;
    for (size_t i = 0; i < count; i++)
        attempt->resources[i] = workers[i]->resources;
}

bool workers_revise_versions(RunRecord *run, const struct chief *chief, struct arena *arena)
{
    const Evidence *evidence = evidence_from(chief, 0);
    for (size_t rank = 1; rank < chief->roster.expected && !evidence->n_versions; rank++)
        evidence = evidence_from(chief, rank);
    VersionEntry **entries =
        arena_array(arena, run->n_framework_versions + evidence->n_versions, sizeof *entries);
    for (size_t i = 0; i < run->n_framework_versions; i++)
        entries[i] = run->framework_versions[i];
    run->framework_versions = entries;
    bool has_changed = false;
    for (size_t i = 0; i < evidence->n_versions; i++) {
        size_t at = 0;
        while (at < run->n_framework_versions &&
               !text_equal(entries[at]->key, evidence->versions[i]->name))
            at++;
        if (at == run->n_framework_versions)
            entries[run->n_framework_versions++] =
                message_new(RUN_SUBTYPE(framework_versions_entry), arena);
        has_changed |= !text_equal(entries[at]->value, evidence->versions[i]->version);
        entries[at]->key = evidence->versions[i]->name;
        entries[at]->value = evidence->versions[i]->version;
    }
    return has_changed;
}
