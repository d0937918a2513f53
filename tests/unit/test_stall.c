/* Stalls and stragglers, on samples that are made up. */
#include "unit.h"

#include "base/clock.h"
#include "diagnosis/settling.h"

enum { RANKS = 4, MOST_GROUPS = 2 };

struct job {
    struct arena arena;
    Evidence *members[RANKS];
    Process *ranks[RANKS];
    size_t size;
    Rollcall__V1__Note__Kind note; /* the one that is expected, if any */
};

/* Every rank has stood still for too long, and is in no group yet. */
static void start(struct job *job, size_t size)
{
    *job = (struct job){.size = size};
    for (uint32_t rank = 0; rank < size; rank++) {
        Evidence *member = job->members[rank] = message_new(OUR_TYPE(evidence), &job->arena);
        Process *process = job->ranks[rank] = message_new(OUR_TYPE(process), &job->arena);
        SET(member, member, rank);
        member->status = EVIDENCE_STATUS(ALIVE);
        member->processes = &job->ranks[rank];
        member->n_processes = 1;
        SET(process, rank, rank);
        process->is_observed = process->has_joined = true;
        process->still_since_ns = SECOND;
        process->sample = message_new(OUR_TYPE(sample), &job->arena);
        process->sample->groups =
            arena_array(&job->arena, MOST_GROUPS, sizeof *process->sample->groups);
    }
}

/* `waits_in` is the operation that it is waiting in, or NULL. */
static void count(struct job *job, size_t rank, const char *name, uint64_t number,
                  const char *waits_in)
{
    Sample *sample = job->ranks[rank]->sample;
    GroupCount *group = sample->groups[sample->n_groups++] =
        message_new(OUR_TYPE(group_count), &job->arena);
    group->name = (char *)name;
    group->count = number;
    group->is_waiting = waits_in != NULL;
    group->operation = (char *)(waits_in ? waits_in : "all_reduce");
}

/* Checks it with the members in both orders, and frees the job. `ranks` is NULL for no cause. */
static void expect(struct job *job, Rollcall__V1__Diagnosis__State state, Kind kind,
                   const char *ranks)
{
    Evidence *reversed[RANKS];
    for (size_t i = 0; i < job->size; i++)
        reversed[i] = job->members[job->size - 1 - i];
    for (int order = 0; order < 2; order++) {
        struct inquiry inquiry = {.members = order ? reversed : job->members,
                                  .member_count = job->size};
        const Diagnosis *diagnosis = diagnose(&inquiry, &job->arena);
        const Group *cause = diagnosis->cause;
        assert_int_equal(diagnosis->state, state);
        assert_int_equal(diagnosis->n_notes ? diagnosis->notes[0]->kind : 0, job->note);
        assert_int_equal(cause ? cause->kind : KIND(KIND_UNSPECIFIED), kind);
        assert_string_equal(cause ? cause->ranks : "nobody", ranks ? ranks : "nobody");
    }
    arena_free(&job->arena);
}

static void a_rank_that_waits_in_a_subgroup_is_innocent(UNUSED void **state)
{
    struct job job;
    start(&job, 3);
    count(&job, 0, "world", 26, "all_reduce");
    count(&job, 1, "world", 25, NULL);
    count(&job, 1, "pair", 26, "all_reduce");
    count(&job, 2, "world", 25, NULL);
    count(&job, 2, "pair", 25, NULL);
    expect(&job, DIAGNOSIS_STATE(STALLED), KIND(HANG), "2");
}

static Diagnosis *verdict_on(struct job *job, const Diagnosis *stall)
{
    return diagnose(
        &(struct inquiry){.members = job->members, .member_count = job->size, .stall = stall},
        &job->arena);
}

static void end(struct job *job, size_t rank, int exit_code, uint64_t exited_ns)
{
    job->members[rank]->status = EVIDENCE_STATUS(ENDED);
    SET(job->members[rank], exit_code, exit_code);
    job->members[rank]->ended_ns = job->ranks[rank]->gone_ns = 9 * SECOND;
    job->ranks[rank]->exited_ns = exited_ns;
    job->ranks[rank]->is_observed = false;
}

static void peers_that_finish_a_moment_sooner_did_not_leave_early(UNUSED void **state)
{
    struct job job;
    start(&job, 2);
    count(&job, 0, "world", 6, NULL);
    count(&job, 1, "world", 6, "barrier");
    end(&job, 0, 0, 8 * SECOND);
    const Diagnosis *meanwhile = verdict_on(&job, NULL);
    assert_null(meanwhile->cause);
    end(&job, 1, 0, 9 * SECOND);
    assert_int_equal(verdict_on(&job, meanwhile)->state, DIAGNOSIS_STATE(FINISHED));
    arena_free(&job.arena);
}

static void a_rank_that_is_killed_behind_a_shell_did_not_exit_with_0(UNUSED void **state)
{
    for (int has_exited = 0; has_exited < 2; has_exited++) {
        struct job job;
        start(&job, 2);
        job.ranks[0]->world_size = job.ranks[1]->world_size = 2;
        end(&job, 0, 0, has_exited ? 8 * SECOND : 0);
        end(&job, 1, 1, 9 * SECOND);
        job.ranks[0]->is_observed = job.ranks[1]->is_observed = true;
        Finding *lost = message_new(OUR_TYPE(finding), &job.arena);
        lost->kind = KIND(PEER_LOST);
        lost->is_seen_inside = true;
        lost->time_ns = 9 * SECOND;
        lost->process = job.ranks[1]->pid = 7;
        job.members[1]->findings = &lost;
        job.members[1]->n_findings = 1;
        expect(&job, DIAGNOSIS_STATE(FAILED), has_exited ? KIND(EXITED_EARLY) : KIND(VANISHED),
               "0");
    }
}

static void a_hidden_exit_code_is_a_failure_once_a_peer_has_missed_that_rank(UNUSED void **state)
{
    for (size_t is_missed = 0; is_missed < 2; is_missed++) {
        struct job job;
        start(&job, 2);
        end(&job, 0, 0, 7 * SECOND);
        end(&job, 1, 0, 9 * SECOND);
        job.ranks[0]->world_size = job.ranks[1]->world_size = 2;
        job.ranks[0]->is_observed = job.ranks[1]->is_observed = true;
        job.ranks[0]->exit_code = 3;
        Finding *printed = message_new(OUR_TYPE(finding), &job.arena);
        printed->kind = KIND(PEER_LOST);
        printed->stack = (char *[]){"train.py:9 in step"};
        printed->n_stack = 1;
        printed->time_ns = 8 * SECOND;
        printed->process = job.ranks[1]->pid = 7;
        job.members[1]->findings = &printed;
        job.members[1]->n_findings = is_missed;
        if (is_missed)
            expect(&job, DIAGNOSIS_STATE(FAILED), KIND(UNKNOWN), "0");
        else
            expect(&job, DIAGNOSIS_STATE(FINISHED), KIND(KIND_UNSPECIFIED), NULL);
    }
}

static void a_stage_that_exits_with_1_after_its_peer_left_is_not_blamed(UNUSED void **state)
{
    for (int first_code = 0; first_code <= 3; first_code += 3) {
        struct job job;
        start(&job, 2);
        for (size_t rank = 0; rank < 2; rank++) {
            /* A pipe hides both statuses. */
            end(&job, rank, 0, (7 + rank) * SECOND);
            job.ranks[rank]->is_observed = job.ranks[rank]->sample->uses_p2p = true;
            job.ranks[rank]->world_size = 2;
            job.ranks[rank]->exit_code = rank ? 1 : first_code;
        }
        expect(&job, DIAGNOSIS_STATE(FAILED), first_code ? KIND(UNKNOWN) : KIND(KIND_UNSPECIFIED),
               first_code ? "0" : NULL);
    }
}

static const Diagnosis *advance(struct verdicts *verdicts, struct job *job, uint64_t now)
{
    struct inquiry inquiry = {.members = job->members, .member_count = job->size, .now = now};
    kept_set(&verdicts->latest, verdicts_advance(verdicts, inquiry, false, now, &job->arena));
    return verdicts->latest.message;
}

static void an_exit_makes_no_stall_until_the_waiters_have_been_heard(UNUSED void **state)
{
    for (int goes_on = 0; goes_on < 2; goes_on++) {
        struct verdicts verdicts = {0};
        struct job job;
        start(&job, 2);
        count(&job, 1, "world", 6, "barrier");
        job.ranks[0]->still_since_ns = 0;
        assert_int_equal(advance(&verdicts, &job, 8 * SECOND)->state, DIAGNOSIS_STATE(RUNNING));
        end(&job, 0, 0, 9 * SECOND);
        assert_int_equal(advance(&verdicts, &job, 9 * SECOND)->state, DIAGNOSIS_STATE(RUNNING));
        job.ranks[1]->still_since_ns = goes_on ? 0 : SECOND;
        const Diagnosis *later = advance(&verdicts, &job, verdicts.settles_at);
        assert_int_equal(later->state,
                         goes_on ? DIAGNOSIS_STATE(RUNNING) : DIAGNOSIS_STATE(STALLED));
        assert_true(goes_on || later->cause->kind == KIND(EXITED_EARLY));
        verdicts_free(&verdicts);
        arena_free(&job.arena);
    }
}

static void a_waiter_that_its_watchdog_ends_is_a_victim(UNUSED void **state)
{
    struct job job;
    start(&job, 2);
    job.ranks[0]->world_size = job.ranks[1]->world_size = 2;
    count(&job, 0, "world", 6, "all_reduce");
    count(&job, 1, "world", 5, NULL);
    end(&job, 0, 1, 0);
    expect(&job, DIAGNOSIS_STATE(FAILED), KIND(HANG), "1");
}

static void ranks_that_are_behind_at_different_lines_are_only_likely(UNUSED void **state)
{
    struct job job;
    char *places[] = {"train.py:10 in reduce", "train.py:9 in lock", "train.py:8 in load"};
    start(&job, 3);
    for (size_t rank = 0; rank < job.size; rank++) {
        count(&job, rank, "world", rank ? 5 : 6, rank ? NULL : "all_reduce");
        job.ranks[rank]->sample->stack = &places[rank];
        job.ranks[rank]->sample->n_stack = 1;
    }
    const Diagnosis *diagnosis = verdict_on(&job, NULL);
    assert_int_equal(diagnosis->confidence, CONFIDENCE(LIKELY));
    assert_int_equal(diagnosis->cause->n_stack, 0);
    assert_string_equal(diagnosis->cause->evidence[1], "Rank 2 stands at train.py:8 in load.");
    arena_free(&job.arena);
}

static void a_job_runs_while_any_count_moves(UNUSED void **state)
{
    struct job job;
    start(&job, 2);
    count(&job, 0, "world", 26, "all_reduce");
    job.ranks[1]->still_since_ns = 0;
    expect(&job, DIAGNOSIS_STATE(RUNNING), KIND(KIND_UNSPECIFIED), NULL);
}

static void a_world_in_which_nobody_waits_is_idle_and_not_stalled(UNUSED void **state)
{
    for (int is_idle = 0; is_idle < 2; is_idle++) {
        struct job job;
        start(&job, 3);
        for (size_t rank = 0; rank < job.size; rank++) {
            count(&job, rank, "world", 26, NULL);
            job.ranks[rank]->is_idle = is_idle;
        }
        job.note = is_idle ? NOTE(IDLE) : NOTE(KIND_UNSPECIFIED);
        expect(&job, DIAGNOSIS_STATE(RUNNING), KIND(KIND_UNSPECIFIED), NULL);
    }
}

static void ranks_are_compared_only_within_their_world(UNUSED void **state)
{
    struct job job;
    start(&job, 2);
    count(&job, 0, "world", 26, NULL);
    count(&job, 1, "world", 5, NULL);
    job.members[0]->is_own_world = job.members[1]->is_own_world = true;
    job.note = NOTE(SEPARATE_WORLDS);
    expect(&job, DIAGNOSIS_STATE(RUNNING), KIND(KIND_UNSPECIFIED), NULL);
}

/* Rank 1 is behind, and the others wait for it. */
static void start_on_gpus(struct job *job)
{
    start(job, RANKS);
    for (size_t rank = 0; rank < RANKS; rank++) {
        count(job, rank, "world", rank == 1 ? 25 : 26, rank == 1 ? NULL : "");
        job->ranks[rank]->uses_gpu = true;
    }
}

static void on_gpus_the_only_rank_that_does_not_wait_is_named(UNUSED void **state)
{
    struct job job;
    start_on_gpus(&job);
    expect(&job, DIAGNOSIS_STATE(STALLED), KIND(HANG), "1");
}

static void on_gpus_a_silent_rank_may_be_a_waiter(UNUSED void **state)
{
    struct job job;
    start_on_gpus(&job);
    job.ranks[1]->sample = NULL;
    job.ranks[1]->is_mute = true;
    expect(&job, DIAGNOSIS_STATE(STALLED), KIND(KIND_UNSPECIFIED), NULL);
}

static void counts_name_nobody_where_waits_are_hidden(UNUSED void **state)
{
    struct job job;
    start_on_gpus(&job);
    for (size_t rank = 0; rank < RANKS; rank++) {
        job.ranks[rank]->sample->groups[0]->is_waiting = false;
        job.ranks[rank]->hides_waits = job.ranks[rank]->is_idle = true;
    }
    job.note = NOTE(BLIND);
    expect(&job, DIAGNOSIS_STATE(STALLED), KIND(KIND_UNSPECIFIED), NULL);
}

static void a_rank_that_compiles_has_not_hung(UNUSED void **state)
{
    struct job job;
    start_on_gpus(&job);
    job.ranks[1]->sample->is_compiling = true;
    job.note = NOTE(WORKING_ALONE);
    expect(&job, DIAGNOSIS_STATE(RUNNING), KIND(KIND_UNSPECIFIED), NULL);
}

static void a_rank_that_has_issued_the_collective_is_innocent(UNUSED void **state)
{
    struct job job;
    start(&job, 3);
    for (size_t rank = 0; rank < job.size; rank++)
        count(&job, rank, "world", 26, rank ? "all_reduce" : NULL);
    expect(&job, DIAGNOSIS_STATE(STALLED), KIND(KIND_UNSPECIFIED), NULL);
}

static void a_mismatch_needs_a_majority(UNUSED void **state)
{
    for (size_t size = 2; size <= RANKS; size++) {
        struct job job;
        start(&job, size);
        for (size_t rank = 0; rank < size; rank++)
            count(&job, rank, "world", 26, rank == 1 ? "barrier" : "all_reduce");
        expect(&job, DIAGNOSIS_STATE(STALLED), size > 2 ? KIND(MISMATCH) : KIND(KIND_UNSPECIFIED),
               size > 2 ? "1" : NULL);
    }
}

static void a_rank_without_an_observer_is_not_blamed(UNUSED void **state)
{
    struct job job;
    start(&job, 3);
    count(&job, 0, "world", 26, "all_reduce");
    count(&job, 1, "world", 26, "all_reduce");
    job.ranks[2]->is_observed = false;
    expect(&job, DIAGNOSIS_STATE(STALLED), KIND(KIND_UNSPECIFIED), NULL);
}

static void the_straggler_is_the_rank_that_keeps_others_waiting(UNUSED void **state)
{
    static const struct {
        uint32_t waits[RANKS], least_of_others;
        const char *slow;
    } cases[] = {
        {{24, 2, 22, 25}, 15, "1"},   {{3, 2, 40, 42}, 30, "0-1"}, {{10, 2, 11, 12}, 9, NULL},
        {{70, 55, 72, 71}, 60, NULL}, {{24, 2, 22, 25}, 0, NULL},  {{2, 3, 2, 60}, 50, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct job job;
        start(&job, RANKS);
        for (size_t rank = 0; rank < RANKS; rank++) {
            uint32_t wait = cases[i].waits[rank];
            job.ranks[rank]->still_since_ns = 0;
            SET(job.ranks[rank], waiting_percent, wait);
            job.ranks[rank]->least_waiting_percent = wait > 5 ? cases[i].least_of_others : 0;
        }
        job.note = cases[i].slow ? NOTE(SLOW) : NOTE(KIND_UNSPECIFIED);
        expect(&job, cases[i].slow ? DIAGNOSIS_STATE(SLOW) : DIAGNOSIS_STATE(RUNNING),
               cases[i].slow ? KIND(SLOW) : KIND(KIND_UNSPECIFIED), cases[i].slow);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rank_that_waits_in_a_subgroup_is_innocent),
        cmocka_unit_test(peers_that_finish_a_moment_sooner_did_not_leave_early),
        cmocka_unit_test(a_rank_that_is_killed_behind_a_shell_did_not_exit_with_0),
        cmocka_unit_test(a_stage_that_exits_with_1_after_its_peer_left_is_not_blamed),
        cmocka_unit_test(a_hidden_exit_code_is_a_failure_once_a_peer_has_missed_that_rank),
        cmocka_unit_test(an_exit_makes_no_stall_until_the_waiters_have_been_heard),
        cmocka_unit_test(a_waiter_that_its_watchdog_ends_is_a_victim),
        cmocka_unit_test(ranks_that_are_behind_at_different_lines_are_only_likely),
        cmocka_unit_test(a_job_runs_while_any_count_moves),
        cmocka_unit_test(a_world_in_which_nobody_waits_is_idle_and_not_stalled),
        cmocka_unit_test(ranks_are_compared_only_within_their_world),
        cmocka_unit_test(on_gpus_the_only_rank_that_does_not_wait_is_named),
        cmocka_unit_test(on_gpus_a_silent_rank_may_be_a_waiter),
        cmocka_unit_test(counts_name_nobody_where_waits_are_hidden),
        cmocka_unit_test(a_rank_that_compiles_has_not_hung),
        cmocka_unit_test(a_rank_that_has_issued_the_collective_is_innocent),
        cmocka_unit_test(a_mismatch_needs_a_majority),
        cmocka_unit_test(a_rank_without_an_observer_is_not_blamed),
        cmocka_unit_test(the_straggler_is_the_rank_that_keeps_others_waiting),
    };
    return cmocka_run_group_tests_name("stall", tests, NULL, NULL);
}
