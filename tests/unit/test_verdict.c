/* The verdict, on evidence that is made up. */
#include "unit.h"

#include "base/clock.h"
#include "diagnosis/evidence.h"
#include "diagnosis/verdict.h"

enum { MOST_MEMBERS = 6, MOST_PROCESSES = 3 };

static uint64_t random_state = 1;

static unsigned pick(unsigned below)
{
    random_state = random_state * 6364136223846793005 + 1442695040888963407;
    return (unsigned)(random_state >> 33) % below;
}

static void shuffle(void *list, size_t count)
{
    void **items = list;
    for (size_t i = count; i > 1; i--) {
        size_t other = pick((unsigned)i);
        void *item = items[i - 1];
        items[i - 1] = items[other];
        items[other] = item;
    }
}

static Evidence *member_of(size_t number, struct arena *arena)
{
    Evidence *member = message_new(OUR_TYPE(evidence), arena);
    SET(member, member, (uint32_t)number);
    member->status = EVIDENCE_STATUS(ALIVE);
    member->findings = arena_array(arena, MOST_PROCESSES, sizeof *member->findings);
    member->processes = arena_array(arena, MOST_PROCESSES, sizeof *member->processes);
    return member;
}

static Finding *add_finding(Evidence *member, uint32_t rank, Kind kind, uint64_t time_ns,
                            struct arena *arena)
{
    Finding *finding = member->findings[member->n_findings++] =
        message_new(OUR_TYPE(finding), arena);
    SET(finding, rank, rank);
    SET_TEXT(finding, line, enum_name(OUR_TYPE(kind), (int)kind));
    finding->kind = kind;
    finding->time_ns = time_ns;
    return finding;
}

static void end_member(Evidence *member, int code, uint64_t time_ns)
{
    member->status = EVIDENCE_STATUS(ENDED);
    SET(member, exit_code, code);
    member->ended_ns = time_ns;
}

/* Few distinct times, so that ties are common. */
static uint64_t any_time(void)
{
    return SECOND + pick(5) * 200 * MILLISECOND;
}

static Evidence *any_member(size_t number, struct arena *arena)
{
    static const Kind kinds[] = {KIND(EXCEPTION), KIND(DISK),      KIND(KILLED),
                                 KIND(PEER_LOST), KIND(PEER_LOST), KIND(COLLECTIVE_TIMEOUT)};
    static const int codes[] = {0, 1, 1, 3, 137};
    Evidence *member = member_of(number, arena);
    for (uint32_t i = 0, count = pick(MOST_PROCESSES + 1); i < count; i++) {
        uint32_t rank = (uint32_t)number * MOST_PROCESSES + i;
        Process *process = member->processes[member->n_processes++] =
            message_new(OUR_TYPE(process), arena);
        process->pid = 100 + rank;
        process->is_suspended = !pick(12);
        SET(process, rank, rank);
        if (!pick(3))
            continue;
        Finding *finding =
            add_finding(member, rank, kinds[pick(COUNT_OF(kinds))], any_time(), arena);
        finding->has_ended = !pick(3);
        finding->process = process->pid;
    }
    if (pick(3))
        end_member(member, codes[pick(COUNT_OF(codes))], any_time());
    else
        member->status = pick(EVIDENCE_STATUS(LOGGED));
    member->outside_signal = pick(10) ? 0 : 15;
    member->outside_signal_ns = any_time();
    return member;
}

TEST(the_order_of_the_evidence_makes_no_difference)
{
    size_t with_cause = 0;
    for (int round = 0; round < 5000; round++) {
        AUTO_ARENA struct arena arena = {0};
        Evidence *members[MOST_MEMBERS];
        struct inquiry inquiry = {.members = members, .member_count = 1 + pick(MOST_MEMBERS)};
        for (size_t i = 0; i < inquiry.member_count; i++)
            members[i] = any_member(i, &arena);
        const Diagnosis *first = diagnose(&inquiry, &arena);
        with_cause += first->cause != NULL;

        shuffle(members, inquiry.member_count);
        for (size_t i = 0; i < inquiry.member_count; i++) {
            shuffle(members[i]->findings, members[i]->n_findings);
            shuffle(members[i]->processes, members[i]->n_processes);
        }
        assert_true(messages_equal(first, diagnose(&inquiry, &arena)));
    }
    assert_in_range(with_cause, 1000, 4900);
}

TEST(sixteen_thousand_ranks_read_as_two_groups)
{
    enum { COUNT = 16384, CULPRIT = 9000 };
    AUTO_ARENA struct arena arena = {0};
    Evidence **members = arena_array(&arena, COUNT, sizeof *members);
    for (uint32_t rank = 0; rank < COUNT; rank++) {
        members[rank] = member_of(rank, &arena);
        add_finding(members[rank], rank, rank == CULPRIT ? KIND(GPU_FAULT) : KIND(PEER_LOST),
                    rank == CULPRIT ? 9 * SECOND : SECOND, &arena);
        end_member(members[rank], 1, 10 * SECOND);
    }
    const Diagnosis *diagnosis =
        diagnose(&(struct inquiry){.members = members, .member_count = COUNT}, &arena);
    assert_string_equal(diagnosis->summary,
                        "Rank 9000 had a GPU fault: GPU_FAULT. That is probably the cause. 16383 "
                        "other ranks then lost their peer.");
    assert_int_equal(diagnosis->n_others, 1);
    assert_string_equal(diagnosis->others[0]->ranks, "0-8999,9001-16383");
}

TEST(the_cgroup_explains_a_sigkill_and_a_vanishing)
{
    AUTO_ARENA struct arena arena = {0};
    Evidence *member = member_of(1, &arena);
    const struct inquiry inquiry = {.members = &member, .member_count = 1};
    end_member(member, 137, SECOND);
    assert_int_equal(diagnose(&inquiry, &arena)->cause->kind, KIND(KILLED));
    member->oom_kill_ns = MINUTE;
    assert_int_equal(diagnose(&inquiry, &arena)->cause->kind, KIND(KILLED));
    member->oom_kill_ns = SECOND;
    assert_int_equal(diagnose(&inquiry, &arena)->cause->kind, KIND(HOST_OUT_OF_MEMORY));

    member = member_of(1, &arena);
    member->status = EVIDENCE_STATUS(GONE);
    member->memory_bytes = 9800;
    member->memory_limit_bytes = 10000;
    assert_string_equal(diagnose(&inquiry, &arena)->summary,
                        "Node 1 vanished: it was at 98% of its memory limit.");
}

TEST(silence_is_blamed_only_when_it_is_one_ranks)
{
    AUTO_ARENA struct arena arena = {0};
    Evidence *members[] = {member_of(0, &arena), member_of(1, &arena), member_of(2, &arena)};
    const struct inquiry inquiry = {.members = members, .member_count = COUNT_OF(members)};
    add_finding(members[0], 0, KIND(COLLECTIVE_TIMEOUT), SECOND, &arena);
    end_member(members[0], 1, SECOND);
    assert_null(diagnose(&inquiry, &arena)->cause);
    members[1]->status = EVIDENCE_STATUS(UNSEEN);
    assert_null(diagnose(&inquiry, &arena)->cause);
    add_finding(members[1], 1, KIND(PEER_LOST), SECOND, &arena);
    end_member(members[1], 1, SECOND);
    assert_int_equal(diagnose(&inquiry, &arena)->cause->member, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_order_of_the_evidence_makes_no_difference),
        cmocka_unit_test(sixteen_thousand_ranks_read_as_two_groups),
        cmocka_unit_test(the_cgroup_explains_a_sigkill_and_a_vanishing),
        cmocka_unit_test(silence_is_blamed_only_when_it_is_one_ranks),
    };
    return cmocka_run_group_tests_name("verdict", tests, NULL, NULL);
}
