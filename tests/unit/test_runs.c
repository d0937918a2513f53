/* What a test over HTTP cannot choose: the time, and the moment at which the journal fails. */
#include "unit.h"

#include <math.h>

#include "base/clock.h"
#include "base/json_in.h"
#include "base/limits.h"
#include "base/text.h"
#include "runs/history.h"
#include "runs/import.h"
#include "runs/lease.h"
#include "runs/lifecycle.h"
#include "runs/progress.h"
#include "runs/render.h"

#define AUTO_STORE __attribute__((cleanup(store_free)))

static struct error err;

static bool create(struct store *store, const char *id, uint64_t now)
{
    RunRecord record = RAY__RPC__EXPORT_TRAIN_RUN_EVENT_DATA__INIT;
    record.id = (char *)id;
    bool created;
    return run_create(store, &record, now, &created, &err)
               ? store_commit(store, QUOTA_ORDINARY, &err)
               : store_rollback(store);
}

static bool change(struct store *store, const char *id, int status, uint64_t now)
{
    bool succeeded = run_change_status(store, store_find(store, id),
                                       &(struct status_change){.status = status}, now, &err);
    return succeeded ? store_commit(store, QUOTA_RESERVE, &err) : store_rollback(store);
}

static void report_loss(struct store *store, int64_t step, double value, uint64_t now)
{
    AUTO_ARENA struct arena arena = {0};
    ProgressReport *body = progress_report_new(1, &arena);
    body->step = step;
    body->total_steps = 100000;
    progress_add_metric(body, "loss", &arena)->value = value;
    bool succeeded = progress_apply(store, store_find(store, "r"), body, NO_PACE, now, &err);
    assert_true(succeeded ? store_commit(store, QUOTA_ORDINARY, &err) : store_rollback(store));
}

static void report(struct store *store, int64_t step, uint64_t now)
{
    report_loss(store, step, (double)step, now);
}

static char *snapshot_of(const struct store *store)
{
    struct buf out = {0};
    render_snapshot_json(&out, store, 1);
    return buf_take(&out);
}

static json_t *progress_of(const struct store *store)
{
    AUTO_BUF struct buf out = {0};
    render_progress(&out, store_find(store, "r"));
    return json_in_parse(out.data, out.size, &err);
}

static bool refuse(UNUSED void *context, struct error *problem)
{
    return fail(problem, ERR_NO_ROOM, "the disk is full");
}

TEST(a_journal_that_fails_undoes_the_write_and_its_eviction)
{
    AUTO_STORE struct store store;
    store_init(&store, 2, MIB);
    assert_true(create(&store, "old", 1) && change(&store, "old", RUN_STATUS(FINISHED), 2));
    assert_true(create(&store, "live", 3));
    AUTO_FREE char *before = snapshot_of(&store);
    size_t charged_bytes = store.charged_bytes;

    WRITING_TO(&store);
    store.journal = refuse;
    assert_false(create(&store, "new", 4));
    assert_false(change(&store, "live", RUN_STATUS(ERRORED), 4));
    AUTO_FREE char *after = snapshot_of(&store);
    assert_string_equal(after, before);
    assert_int_equal(store.charged_bytes, charged_bytes);

    store.journal = NULL;
    assert_true(create(&store, "new", 5));
    assert_null(store_find(&store, "old"));
    assert_false(create(&store, "one too many", 6));
    assert_contains(err.detail, "--max-runs");
}

static bool accept_all(UNUSED void *context, UNUSED struct error *problem)
{
    return true;
}

static void stage_two_writes(struct store *store, size_t *first_count)
{
    WRITING_TO(store);
    assert_true(create(store, "new", 3));
    *first_count = store->staged_count;
    assert_true(change(store, "new", RUN_STATUS(RUNNING), 4));
}

TEST(readers_see_a_staged_write_only_once_it_is_confirmed)
{
    AUTO_STORE struct store store;
    store_init(&store, 1, MIB);
    assert_true(create(&store, "old", 1) && change(&store, "old", RUN_STATUS(FINISHED), 2));
    AUTO_FREE char *before = snapshot_of(&store);
    store.journal = accept_all;
    size_t first_count;
    stage_two_writes(&store, &first_count);
    AUTO_FREE char *staged = snapshot_of(&store);
    assert_string_equal(staged, before);

    store_discard(&store, first_count);
    store_confirm(&store, first_count);
    assert_null(store_find(&store, "old"));
    assert_int_equal(run_part(store_find(&store, "new"), PART_RUN)->status,
                     RUN_STATUS(INITIALIZING));
    assert_int_equal(store.revision, 3);
    assert_int_equal(store.evictions, 1);
}

TEST(a_lease_runs_from_the_last_renewal)
{
    AUTO_STORE struct store store;
    store_init(&store, 1, MIB);
    assert_true(create(&store, "r", 1));
    assert_true(lease_set(&store, "r", MINUTE, &err) ? store_commit(&store, QUOTA_ORDINARY, &err)
                                                     : store_rollback(&store));
    struct run *run = store_find(&store, "r");
    assert_int_equal(leases_expire(&store, 10 * MINUTE, 2), 11 * MINUTE);
    uint64_t due = lease_renew(&store, run, 10 * MINUTE + SECOND);
    assert_int_equal(leases_expire(&store, due - 1, 3), due);
    assert_false(part_has_ended(run_part(run, PART_RUN)));
    assert_int_equal(leases_expire(&store, due, 4), 0);
    assert_int_equal(run_part(run, PART_RUN)->status, RUN_STATUS(ABORTED));
}

TEST(time_in_a_status_adds_up_and_a_clock_that_steps_back_takes_none_away)
{
    AUTO_STORE struct store store;
    store_init(&store, 1, MIB);
    assert_true(create(&store, "r", 10) && change(&store, "r", RUN_STATUS(RUNNING), 13));
    assert_true(change(&store, "r", RUN_STATUS(RESTARTING), 20));
    assert_true(change(&store, "r", RUN_STATUS(RUNNING), 15));
    uint64_t spent[RUN_STATUSES] = {0};
    history_time_in_status(store_find(&store, "r"), 30, spent);
    assert_int_equal(spent[RUN_STATUS(INITIALIZING)], 3);
    assert_int_equal(spent[RUN_STATUS(RESTARTING)], 0);
    assert_int_equal(spent[RUN_STATUS(RUNNING)], 17);
}

TEST(the_rate_follows_the_recent_pace_and_forgets_it_at_a_restart)
{
    AUTO_STORE struct store store;
    store_init(&store, 1, MIB);
    assert_true(create(&store, "r", 1));
    int64_t step = 0;
    for (uint64_t second = 1; second <= 200; second++)
        report(&store, step += second <= 100 ? 2 : 8, second * SECOND);
    json_auto_t *moving = progress_of(&store);
    const json_t *progress = json_object_get(moving, "progress");
    assert_true(json_real_value(json_object_get(progress, "steps_per_second")) == 8);
    assert_true(json_real_value(json_object_get(progress, "seconds_left")) == 99000.0 / 8);

    report(&store, 500, 201 * SECOND);
    json_auto_t *restarted = progress_of(&store);
    assert_true(
        json_is_null(json_object_get(json_object_get(restarted, "progress"), "seconds_left")));
}

TEST(a_jump_to_a_checkpoint_is_no_pace)
{
    AUTO_STORE struct store store;
    store_init(&store, 1, MIB);
    assert_true(create(&store, "r", 1));
    report(&store, 0, SECOND);
    assert_true(change(&store, "r", RUN_STATUS(RESTARTING), 2 * SECOND));
    assert_true(change(&store, "r", RUN_STATUS(RUNNING), 3 * SECOND));
    report(&store, 5000, 4 * SECOND);
    report(&store, 5003, 5 * SECOND);
    json_auto_t *answer = progress_of(&store);
    assert_true(json_real_value(
                    json_object_get(json_object_get(answer, "progress"), "steps_per_second")) == 3);
}

TEST(an_import_renews_the_lease_that_it_carries)
{
    AUTO_STORE struct store store;
    store_init(&store, 1, MIB);
    assert_true(create(&store, "r", 1) && lease_set(&store, "r", MINUTE, &err));
    assert_true(store_commit(&store, QUOTA_ORDINARY, &err));
    assert_int_equal(leases_expire(&store, MINUTE, 2), 2 * MINUTE);
    AUTO_FREE char *snapshot = snapshot_of(&store);
    AUTO_IMPORT struct import import = {.store = &store};
    assert_true(import_any(&import, snapshot, strlen(snapshot), &err));
    assert_true(store_commit(&store, QUOTA_IMPORT, &err));
    import_reset_leases(&import);
    assert_int_equal(leases_expire(&store, 3 * MINUTE, 3), 4 * MINUTE);
}

static const json_t *loss_list(const json_t *answer, const char *name)
{
    return json_object_get(json_object_get(json_object_get(answer, "series"), "loss"), name);
}

TEST(a_series_stays_bounded_evenly_spaced_and_whole)
{
    AUTO_STORE struct store store;
    store_init(&store, 1, MIB);
    assert_true(create(&store, "r", 1));
    for (int64_t step = 0; step <= 5000; step++)
        report(&store, step, SECOND);
    json_auto_t *answer = progress_of(&store);
    const json_t *steps = loss_list(answer, "step");
    size_t count = json_array_size(steps);
    assert_in_range(count, MAX_SERIES_POINTS / 3, MAX_SERIES_POINTS + 1);
    assert_int_equal(json_integer_value(json_array_get(steps, 0)), 0);
    assert_int_equal(json_integer_value(json_array_get(steps, count - 1)), 5000);
    for (size_t i = 1; i < count; i++)
        assert_in_range(json_integer_value(json_array_get(steps, i)) -
                            json_integer_value(json_array_get(steps, i - 1)),
                        1, 5000 / 32);
}

static void check_thinning_of_noise(bool has_steps)
{
    enum { SAMPLES = 20000 };
    const struct {
        uint64_t sample;
        double value;
    } odd[] = {{3, 90}, {1001, NAN}, {4097, -7}, {9999, 20}, {10000, INFINITY}, {19997, 5}};
    AUTO_STORE struct store store;
    store_init(&store, 1, MIB);
    assert_true(create(&store, "r", 1));
    size_t rewrites = 0;
    uint32_t noise = 1;
    for (uint64_t sample = 0, next = 0; sample < SAMPLES; sample++) {
        noise = noise * 1664525 + 1013904223;
        bool is_odd = next < COUNT_OF(odd) && odd[next].sample == sample;
        report_loss(&store, has_steps ? (int64_t)sample : -1,
                    is_odd ? odd[next++].value : noise / 0x1p32, (sample + 1) * SECOND);
        rewrites +=
            run_find_part(store_find(&store, "r"), PART_SERIES, "loss")->revision == store.revision;
    }
    assert_in_range(rewrites, MAX_SERIES_POINTS, SAMPLES / 4);

    json_auto_t *answer = progress_of(&store);
    const json_t *times = loss_list(answer, "time_ns");
    size_t found = 0;
    for (uint64_t i = 0, last = 0; i < json_array_size(times); i++) {
        uint64_t sample = (uint64_t)json_integer_value(json_array_get(times, i)) / SECOND - 1;
        assert_in_range(sample - last, i > 0, SAMPLES / 16);
        found += found < COUNT_OF(odd) && odd[found].sample == sample;
        last = sample;
    }
    assert_int_equal(found, COUNT_OF(odd));
}

TEST(thinning_keeps_spikes_and_gaps_and_seldom_rewrites_a_noisy_series)
{
    check_thinning_of_noise(true);
    check_thinning_of_noise(false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_journal_that_fails_undoes_the_write_and_its_eviction),
        cmocka_unit_test(readers_see_a_staged_write_only_once_it_is_confirmed),
        cmocka_unit_test(a_lease_runs_from_the_last_renewal),
        cmocka_unit_test(time_in_a_status_adds_up_and_a_clock_that_steps_back_takes_none_away),
        cmocka_unit_test(the_rate_follows_the_recent_pace_and_forgets_it_at_a_restart),
        cmocka_unit_test(a_jump_to_a_checkpoint_is_no_pace),
        cmocka_unit_test(an_import_renews_the_lease_that_it_carries),
        cmocka_unit_test(a_series_stays_bounded_evenly_spaced_and_whole),
        cmocka_unit_test(thinning_keeps_spikes_and_gaps_and_seldom_rewrites_a_noisy_series),
    };
    return cmocka_run_group_tests_name("state", tests, NULL, NULL);
}
