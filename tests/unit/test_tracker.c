/* From the observers' reports, /proc's rows and the output's findings to one table of processes. */
#include "unit.h"

#include "base/clock.h"
#include "evidence/process_table.h"
#include "evidence/tracker.h"

#define STALL_AFTER (10 * SECOND)

struct node {
    struct tracker *tracker;
    struct arena arena;
    uint64_t now, output_bytes;
};

static pid_t dead_pid;

static bool is_alive(pid_t pid)
{
    return pid != dead_pid;
}

static int set_up(void **state)
{
    static struct node node;
    node = (struct node){tracker_new(STALL_AFTER), .now = HOUR};
    dead_pid = 0;
    *state = &node;
    return 0;
}

static int tear_down(void **state)
{
    struct node *node = *state;
    tracker_free(node->tracker);
    arena_free(&node->arena);
    return 0;
}

static Observation *rank_at(struct node *node, uint32_t rank, uint64_t moves)
{
    Observation *observation = message_new(OUR_TYPE(observation), &node->arena);
    observation->is_candidate = true;
    observation->has_joined = moves > 0;
    observation->moves = moves;
    observation->sample = message_new(OUR_TYPE(sample), &node->arena);
    SET(observation, rank, rank);
    return observation;
}

/* A second passes, in which that process reports, unless `observation` is NULL. */
static enum tracker_change pass_second(struct node *node, pid_t pid, const Observation *observation)
{
    node->now += SECOND;
    if (observation)
        tracker_take(node->tracker, pid, observation, node->now, node->now);
    return tracker_tick(node->tracker,
                        &(struct tracker_tick){node->now, node->now, node->output_bytes, is_alive});
}

static Evidence *evidence_of(struct node *node)
{
    Evidence *evidence = message_new(OUR_TYPE(evidence), &node->arena);
    tracker_describe(node->tracker, evidence, &node->arena);
    return evidence;
}

TEST(a_rank_that_moves_is_no_news_and_one_that_stops_is)
{
    struct node *node = *state;
    assert_int_equal(pass_second(node, 7, rank_at(node, 0, 1)), TRACKER_URGENT);
    for (uint64_t moves = 2; moves < 30; moves++)
        assert_int_equal(pass_second(node, 7, rank_at(node, 0, moves)), TRACKER_SAME);
    uint64_t stopped_at = node->now;
    while (pass_second(node, 7, rank_at(node, 0, 29)) == TRACKER_SAME)
        assert_true(node->now < stopped_at + STALL_AFTER);
    const Process *process = evidence_of(node)->processes[0];
    assert_int_equal(node->now, stopped_at + STALL_AFTER);
    assert_int_equal(process->still_since_ns, stopped_at);
    assert_true(process->is_idle && process->sample && !process->is_mute);
}

TEST(an_observer_that_falls_silent_is_mute_unless_its_process_has_gone)
{
    struct node *node = *state;
    pass_second(node, 7, rank_at(node, 0, 1));
    pass_second(node, 8, rank_at(node, 1, 1));
    dead_pid = 8;
    for (int i = 0; i < 12; i++)
        pass_second(node, 0, NULL);
    Process **rows = evidence_of(node)->processes;
    assert_true(rows[0]->is_mute && !rows[0]->gone_ns);
    assert_true(!rows[1]->is_mute && rows[1]->gone_ns);
}

TEST(time_in_which_the_helper_was_suspended_is_no_pause)
{
    struct node *node = *state;
    pass_second(node, 7, rank_at(node, 0, 1));
    node->now += HOUR;
    pass_second(node, 7, rank_at(node, 0, 1));
    assert_int_equal(evidence_of(node)->processes[0]->still_since_ns, 0);
}

TEST(a_child_that_inherits_a_rank_is_none_and_a_successor_takes_it)
{
    struct node *node = *state;
    pass_second(node, 7, rank_at(node, 3, 1));
    pass_second(node, 8, rank_at(node, 3, 0));
    assert_int_equal(evidence_of(node)->n_processes, 1);
    assert_int_equal(evidence_of(node)->processes[0]->pid, 7);
    dead_pid = 7;
    pass_second(node, 8, rank_at(node, 3, 1));
    pass_second(node, 8, rank_at(node, 3, 2));
    assert_int_equal(evidence_of(node)->n_processes, 1);
    assert_int_equal(evidence_of(node)->processes[0]->pid, 8);
}

static Process *row_of(struct node *node, uint32_t pid, uint32_t rank, bool is_observed)
{
    Process *process = message_new(OUR_TYPE(process), &node->arena);
    process->pid = pid;
    process->is_observed = is_observed;
    SET(process, rank, rank);
    SET(process, local_rank, rank % 2);
    return process;
}

TEST(an_observed_process_takes_the_row_of_the_script_around_it)
{
    struct node *node = *state;
    Process *rows[] = {row_of(node, 10, 4, false), row_of(node, 11, 5, false)};
    rows[1]->is_suspended = true;
    Evidence *evidence = evidence_of(node);
    evidence->processes = rows;
    evidence->n_processes = COUNT_OF(rows);
    process_table_add_observed(evidence, row_of(node, 21, 5, true), &node->arena);
    process_table_add_observed(evidence, row_of(node, 22, 6, true), &node->arena);
    assert_int_equal(evidence->n_processes, 3);
    assert_int_equal(evidence->processes[1]->pid, 21);
    assert_true(evidence->processes[1]->is_suspended && !evidence->processes[1]->is_only_observed);
    assert_true(evidence->processes[2]->is_only_observed);
}

TEST(a_finding_is_tied_to_the_row_that_it_names)
{
    struct node *node = *state;
    for (int is_shared = 0; is_shared < 2; is_shared++) {
        Evidence *evidence = evidence_of(node);
        process_table_add_observed(evidence, row_of(node, 10, 4, true), &node->arena);
        process_table_add_observed(evidence, row_of(node, 11, 5, true), &node->arena);
        Finding *findings[5];
        for (size_t i = 0; i < COUNT_OF(findings); i++)
            findings[i] = message_new(OUR_TYPE(finding), &node->arena);
        SET(findings[0], rank, 5);
        SET(findings[1], pid, 10);
        SET(findings[2], local_rank, 1);
        SET(findings[3], rank, 9);
        process_table_add_findings(evidence, findings, COUNT_OF(findings), is_shared);
        static const uint32_t pids[] = {11, 10, 11, 0, 0};
        assert_int_equal(evidence->n_findings, is_shared ? 2 : 5);
        for (size_t i = 0; i < evidence->n_findings; i++)
            assert_int_equal(evidence->findings[i]->process, pids[i]);
    }
}

#define ON_NODE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_NODE(a_rank_that_moves_is_no_news_and_one_that_stops_is),
        ON_NODE(an_observer_that_falls_silent_is_mute_unless_its_process_has_gone),
        ON_NODE(time_in_which_the_helper_was_suspended_is_no_pause),
        ON_NODE(a_child_that_inherits_a_rank_is_none_and_a_successor_takes_it),
        ON_NODE(an_observed_process_takes_the_row_of_the_script_around_it),
        ON_NODE(a_finding_is_tied_to_the_row_that_it_names),
    };
    return cmocka_run_group_tests_name("tracker", tests, NULL, NULL);
}
