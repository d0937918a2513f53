#include "unit.h"

#include <stdio.h>

#include "evidence/logs/reader.h"
#include "evidence/logs/steps.h"

#define BAR(counts, postfix) " 45%|###  | " counts " [01:23<01:41,  5.42it/s" postfix "]"
#define KERAS(counts, loss) "\r " counts " \033[32m━━━━\033[0m 3s 12ms/step - loss: " loss
#define NONE "-/0 -"

/* Each expects "STEP/TOTAL LOSS". */
struct example {
    const char *output, *expected;
};

static const struct example trainers[] = {
    {"\r" BAR("450/1000", ", loss=0.1"), "450/1000 0.1"},
    {"Training:" BAR("1,450/10,000", ", val_loss=3, loss=1.5e-3"), "1450/10000 0.0015"},
    {BAR("4/10", "") "\n{'loss': 1.23, 'learning_rate': 5e-05, 'epoch': 0.1}\n", "4/10 1.23"},
    {BAR("4/10", "") "{'loss': '1.23', 'epoch': '0.1'}\n", "4/10 1.23"},
    {"{'loss': nan, 'epoch': 0.1}\n", "-/0 nan"},
    {"Epoch 3:" BAR("450/1000", ", v_num=0, train_loss=0.5"), "3450/0 0.5"},
    {"Epoch 2/5:" BAR("45/100", ""), "145/500 -"},
    {"7:  [2026-01-01 12:00:00] iteration      100/    1000 | consumed samples:  25600 | "
     "lm loss: 2.345678E+00 | loss scale: 1.0 |\n",
     "100/1000 2.34568"},
    {" iteration 10/ 1000 | consumed samples: 40 | loss scale: 8388608.0 |\n", "10/1000 -"},
    {"[rank0]:[titan] 2026-01-01 12:00:00,338 - root - INFO - \033[31mstep: 10  \033[32mloss:  "
     "8.125  grad_norm:  1.2345  tps: 5,432\n",
     "10/0 8.125"},
    {"Training epoch 0, iteration 17/99 | lr: 2.699e-06 | global_step: 17 | "
     "reduced_train_loss: 11.03 | val_loss: 4.1\n",
     "17/99 11.03"},
    {"Training epoch 1, iteration 17/99 | global_step: 117 | reduced_train_loss: 2\n", "117/0 2"},
    {"[default0]:iter 10: loss 3.1234, time 120.50ms\r\n", "10/0 3.1234"},
    {KERAS("45/100", "0.1234"), "45/100 0.1234"},
    {"Epoch 2/5\n" KERAS("45/100", "0.1234"), "145/500 0.1234"},
    {"I0101 12:00:00.1 7 log.py:9] completed step: 10, seconds: 1.234, loss: 9.876\n",
     "10/0 9.876"},
};

static const struct example other_work[] = {
    {"Loading checkpoint shards:" BAR("1/4", ""), NONE},
    {"Fetching 4 files:" BAR("1/4", ""), NONE},
    {"Resolving data files:" BAR("1/4", ""), NONE},
    {"Map:  45%|## | 450/1000 [00:01<00:01, 400.1 examples/s]", NONE},
    {" 45%|## | 450/1000 [00:01<00:01, 400.1B/s]", NONE},
    {"model.safetensors:  45%|## | 1.2G/2.5G [00:01<00:01, 40MB/s]", NONE},
    {"Validation DataLoader 0:" BAR("4/10", ", loss=1"), NONE},
    {"Sanity Checking DataLoader 0:" BAR("1/2", ""), NONE},
    {"Epoch 1 [val]:" BAR("4/10", ", loss=1"), NONE},
    {"Epochs:" BAR("4/10", ", loss=1"), NONE},
    {"root - INFO - validate step: 10  loss:  8.1\n", NONE},
    {"step 250: train loss 1.9, val loss 2.0\n", NONE},
    {"{'eval_loss': 1.2, 'epoch': 1.0}\n", NONE},
    {" 4/10 ━━━━ 3s 12ms/step\n", NONE},
    {"iter 99999999999999999999: loss 1\n", NONE},
    {"iter 10: loss 3.", NONE},
};

static const struct example sequences[] = {
    /* Evaluation inside training, and after it. */
    {BAR("4/10", "") "\n" BAR("3/3", ""), "4/10 -"},
    {BAR("10/10", "") "\n{'train_runtime': 1}\n" BAR("3/30", ""), "10/10 -"},
    {"Epoch 1/1\n" KERAS("10/10", "1") "\n" KERAS("3/3", "2"), "10/10 1"},
    /* Preparation before it. */
    {BAR("50/50", "") "\n" BAR("4/10", ""), "4/10 -"},
    {BAR("5/50", "") "\niter 2: loss 1\n" BAR("6/50", ""), "2/0 1"},
    /* Bars that start again. */
    {BAR("10/10", ", loss=2") "\n" BAR("0/10", "") "\r" BAR("1/10", ", loss=1"), "11/0 1"},
    {"Epoch 0:" BAR("10/10", "") "\rEpoch 0:" BAR("0/10", ""), "10/0 -"},
    {"Epoch 0:" BAR("10/10", "") "\rEpoch 1:" BAR("2/12", ""), "12/0 -"},
    {"Epoch 1:" BAR("10/10", "") "\rEpoch 2:" BAR("2/10", ""), "12/0 -"},
};

static void expect_all(const struct example *examples, size_t count)
{
    for (const struct example *example = examples; example < examples + count; example++) {
        struct step_tracker tracker = {0};
        struct log_reader *reader = log_reader_new();
        log_reader_follow_steps(reader, &tracker);
        log_reader_feed(reader, 0, example->output, strlen(example->output), 0);
        log_reader_peek_at_steps(reader);
        log_reader_free(reader);

        char step[32] = "-", loss[32] = "-", found[96];
        if (tracker.certainty != STEPS_NONE)
            snprintf(step, sizeof step, "%lld", (long long)tracker.step);
        if (tracker.loss_revision)
            snprintf(loss, sizeof loss, "%g", tracker.loss);
        snprintf(found, sizeof found, "%s/%lld %s", step, (long long)tracker.total, loss);
        if (strcmp(found, example->expected) != 0)
            fprintf(stderr, "after: %s\n", example->output);
        assert_string_equal(found, example->expected);
    }
}

TEST(each_trainer_is_read)
{
    expect_all(trainers, COUNT_OF(trainers));
}

TEST(other_work_is_no_step)
{
    expect_all(other_work, COUNT_OF(other_work));
}

TEST(earlier_lines_decide_which_bar_counts)
{
    expect_all(sequences, COUNT_OF(sequences));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_trainer_is_read),
        cmocka_unit_test(other_work_is_no_step),
        cmocka_unit_test(earlier_lines_decide_which_bar_counts),
    };
    return cmocka_run_group_tests_name("steps", tests, NULL, NULL);
}
