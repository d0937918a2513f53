#include "unit.h"

#include "detect.h"
#include "task/launch_env.h"

#define NODE "--node-rank=1 --num-nodes=2 --coordinator=[fd00::1]:7 "
#define STEP "SLURM_STEP_NODELIST=n[1-2] SLURM_NODEID=1 SLURM_LOCALID=0 --coordinator-port=7 "

/* `expected` is the dotenv text, or a part of the error. No target means all that is known. */
static void expect(const char *scene, const char *target, const char *expected)
{
    struct error err;
    struct task *task = must(detect(scene, &err));
    json_auto_t *variables =
        target ? launch_env(task, target, &err) : launch_env_known(task, "torchrun,torch");
    task_free(task);
    AUTO_BUF struct buf out = {0};
    if (variables) {
        assert_true(launch_env_render(variables, "dotenv", &out, &err));
        assert_string_equal(buf_text(&out), expected);
    } else {
        assert_int_equal(err.kind, ERR_NOT_FOUND);
        assert_contains(err.detail, expected);
    }
}

TEST(ipv6_is_bracketed_only_before_a_port)
{
    expect(NODE, "torchrun",
           "PET_NNODES=2\nPET_NODE_RANK=1\nPET_MASTER_ADDR=fd00::1\nPET_MASTER_PORT=7\n");
    expect(NODE, "jax",
           "JAX_COORDINATOR_ADDRESS=[fd00::1]:7\nJAX_NUM_PROCESSES=2\nJAX_PROCESS_ID=1\n");
}

TEST(another_rendezvous_is_replaced)
{
    expect(NODE "PET_RDZV_BACKEND=c10d --nproc-per-node=8", "torchrun",
           "PET_NNODES=2\nPET_NODE_RANK=1\nPET_MASTER_ADDR=fd00::1\nPET_MASTER_PORT=7\nPET_NPROC_"
           "PER_NODE=8\nPET_RDZV_BACKEND=static\nPET_RDZV_ENDPOINT=[fd00::1]:7\n");
}

TEST(process_ranks_come_before_node_ranks)
{
    expect(STEP "SLURM_PROCID=2 SLURM_NTASKS=4", "jax",
           "JAX_COORDINATOR_ADDRESS=n1:7\nJAX_NUM_PROCESSES=4\nJAX_PROCESS_ID=2\n");
    expect(STEP "SLURM_PROCID=2 SLURM_NTASKS=4", "tensorflow", "4 processes share 2 nodes");
    expect(STEP "SLURM_PROCID=1 SLURM_NTASKS=2", "tensorflow",
           "TF_CONFIG='{\"cluster\":{\"worker\":[\"n1:7\",\"n2:7\"]},\"task\":{\"type\":\"worker\","
           "\"index\":1}}'\n");
}

TEST(a_missing_fact_is_named)
{
    expect(NODE, "torch", "--nproc-per-node 1");
    expect("--node-rank=1", "torchrun", "num_nodes is not known");
    expect(NODE, "mxnet", "expected torchrun, torch, jax or tensorflow");
    expect("--node-rank=1", NULL, "PET_NODE_RANK=1\nNODE_RANK=1\n");
}

TEST(each_format_quotes)
{
    json_auto_t *variables = json_pack("{ss}", "A", "it's \"$x\"");
    const char *cases[][2] = {{"sh", "export A='it'\\''s \"$x\"'\n"},
                              {"dotenv", "A=\"it's \\\"\\$x\\\"\"\n"},
                              {"json", "{\"A\":\"it's \\\"$x\\\"\"}\n"}};
    struct error err;
    AUTO_BUF struct buf out = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        out.size = 0;
        assert_true(launch_env_render(variables, cases[i][0], &out, &err));
        assert_string_equal(buf_text(&out), cases[i][1]);
    }
    assert_false(launch_env_render(variables, "yaml", &out, &err));
    assert_int_equal(err.kind, ERR_MALFORMED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ipv6_is_bracketed_only_before_a_port),
        cmocka_unit_test(another_rendezvous_is_replaced),
        cmocka_unit_test(process_ranks_come_before_node_ranks),
        cmocka_unit_test(a_missing_fact_is_named),
        cmocka_unit_test(each_format_quotes),
    };
    return cmocka_run_group_tests_name("launch_env", tests, NULL, NULL);
}
