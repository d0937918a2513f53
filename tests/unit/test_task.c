/* What the vectors leave open: flags, labels alone, launchers within launchers, and refusals. */
#include "unit.h"

#include "base/json_out.h"
#include "detect.h"

#define POD "KUBERNETES_SERVICE_HOST=10.96.0.1 "
#define INDEXED POD "JOB_COMPLETION_INDEX=1 batch.kubernetes.io/job-name=sweep "
#define STATEFUL POD "statefulset.kubernetes.io/pod-name=tr-2 "
#define TK " training.kubeflow.org/"
#define PYTORCH POD TK "operator-name=pytorchjob-controller" TK "job-name=bert"
#define PYTORCH_WORKER PYTORCH TK "replica-type=worker" TK "replica-index=0 "
#define JS " jobset.sigs.k8s.io/"
#define JOBSET POD "JOB_COMPLETION_INDEX=1" JS "jobset-name=s" JS "replicatedjob-name=w"
#define STEP "SLURM_JOB_ID=7 SLURM_STEP_ID=2 SLURM_STEP_NODELIST=n[1-2] SLURM_STEP_NUM_TASKS=4 "
#define TORCHRUN "TORCHELASTIC_RUN_ID=r GROUP_RANK=0 GROUP_WORLD_SIZE=2 RANK=0 WORLD_SIZE=2 "
#define VOLCANO                                                                                    \
    "VC_TASK_INDEX=0 VC_MASTER_NUM=1 VC_WORKER_NUM=1 VC_CACHE_NUM=1 VC_MASTER_HOSTS=v-master-0.v " \
    "VC_WORKER_HOSTS=v-worker-0.v VC_CACHE_HOSTS=v-cache-0.v "

static struct task *must_detect(const char *scene)
{
    struct error err = {0};
    struct task *task = detect(scene, &err);
    assert_string_equal(err.detail, "");
    return must(task);
}

/* `facts` is "path=value ...", each value as JSON without its quotes. */
static void expect(const char *scene, const char *facts)
{
    struct task *task = must_detect(scene);
    json_auto_t *document = task_to_json(task);
    json_object_set_new(document, "starts", json_boolean(task->starts_coordinator));
    task_free(task);

    AUTO_BUF struct buf got = {0};
    AUTO_FREE char *words = xstrdup(facts);
    for (char *rest = words, *word; (word = strsep(&rest, " "));) {
        char *path = strsep(&word, "=");
        buf_printf(&got, "%s%s=", got.size ? " " : "", path);
        const json_t *value = document;
        while (path)
            value = json_object_get(value, strsep(&path, "/"));
        assert_non_null(value);
        AUTO_BUF struct buf text = {0};
        json_out_value(&text, value);
        for (const char *at = buf_text(&text); *at; at++)
            if (*at != '"')
                buf_putc(&got, *at);
    }
    assert_string_equal(buf_text(&got), facts);
}

static void expect_refusal(const char *scene, const char *culprit)
{
    struct error err;
    assert_null(detect(scene, &err));
    assert_int_equal(err.kind, ERR_ENVIRONMENT);
    assert_string_equal(strtok(err.detail, ":"), culprit);
}

static void expect_hint(const char *scene, const char *path, const char *hint)
{
    struct task *task = must_detect(scene);
    struct error err;
    assert_false(task_fail_unknown(task, path, &err));
    task_free(task);
    assert_int_equal(err.kind, ERR_NOT_FOUND);
    assert_contains(err.detail, hint);
}

TEST(flags_alone_make_a_task)
{
    const char *facts = "launcher=null job=j role=worker index=1 is_chief=false node_rank=1 "
                        "num_nodes=4 coordinator=h:29500 peers=null starts=false";
    expect("--node-rank=1 --num-nodes=4 --coordinator=h --job=j", facts);
    expect(POD "--node-rank=1 --num-nodes=4 --coordinator=h --job=j", facts);
    expect("--node-rank=0 --num-nodes=2 --job=j --subdomain=s", "peers=[j-0.s,j-1.s] starts=true");
    expect("--coordinator=[::1]:5 --coordinator-port=6", "coordinator=[::1]:6 starts=false");
}

TEST(nothing_is_guessed)
{
    expect("--num-nodes=4", "launcher=null node_rank=null is_chief=null coordinator=null");
    expect("--node-rank=0", "num_nodes=null coordinator=null");
    expect("--launcher=local --num-nodes=4", "node_rank=null peers=null");
    expect(POD, "launcher=null role=null");
    expect(POD "--launcher=local", "node_rank=0 peers=[box] rank=null");
    expect("--job=j", "launcher=local job=j is_chief=true");
}

TEST(the_namespace_has_four_sources)
{
    expect("-account=a\n", "namespace=a");
    expect("-account=a POD_NAMESPACE=p", "namespace=p");
    expect("POD_NAMESPACE=p MILES_K8S_NAMESPACE=m", "namespace=m");
    expect("MILES_K8S_NAMESPACE=m --namespace=f", "namespace=f sources/namespace=--namespace");
}

TEST(numbered_pods_are_named_under_their_subdomain)
{
    expect(INDEXED "--num-nodes=2 --subdomain=svc",
           "job=sweep peers=[sweep-0.svc,sweep-1.svc] coordinator=sweep-0.svc:29500");
    expect(INDEXED "--num-nodes=2 --subdomain=svc --job=x", "job=x coordinator_host=sweep-0.svc");
    expect(INDEXED "--num-nodes=2 --coordinator=sweep-0.a.b", "peers=[sweep-0.a.b,sweep-1.a.b]");
    expect(INDEXED "--num-nodes=2", "peers=null coordinator=null");
    expect("JOB_COMPLETION_INDEX=1 HOSTNAME=sweep-1", "job=sweep");
    expect("JOB_COMPLETION_INDEX=1 HOSTNAME=ip-10-0-3-77", "job=null");
    expect(STATEFUL, "job=tr index=2 node_rank=null");
    expect(STATEFUL "--num-nodes=3 --subdomain=s", "node_rank=2 peers=[tr-0.s,tr-1.s,tr-2.s]");
    expect(STATEFUL "--num-nodes=2 --node-rank=1 --subdomain=s", "peers=[tr-1.s,tr-2.s]");
}

TEST(a_jobset_ranks_job_after_job)
{
    expect(JOBSET JS "job-index=1" JS "replicatedjob-replicas=2" JS
                     "global-replicas=2 --num-nodes=4",
           "job=s node_rank=3 peers=[s-w-0-0.s,s-w-0-1.s,s-w-1-0.s,s-w-1-1.s]");
    expect(JOBSET JS "job-index=1" JS "replicatedjob-replicas=2" JS "global-replicas=2",
           "node_rank=null num_nodes=null is_chief=false");
    expect(JOBSET JS "job-index=0 --num-nodes=2 --subdomain=m", "peers=[s-w-0-0.m,s-w-0-1.m]");
    expect(JOBSET JS "job-index=0" JS "coordinator=s-w-0-1.s", "is_chief=true starts=true");
    expect(JOBSET JS "job-index=0" JS "coordinator=s-d-0-0.s --num-nodes=3",
           "node_rank=null peers=null starts=false");
    expect_refusal(JOBSET JS "job-index=0" JS "replicatedjob-replicas=2 --num-nodes=5",
                   "--num-nodes");
}

TEST(our_own_launch_variables_change_nothing)
{
    expect(INDEXED "PET_NNODES=2 PET_NODE_RANK=1 PET_MASTER_ADDR=sweep-0.svc PET_MASTER_PORT=7 "
                   "MASTER_ADDR=sweep-0.svc RANK=1 WORLD_SIZE=2",
           "launcher=indexed-job job=sweep node_rank=1 peers=[sweep-0.svc,sweep-1.svc] "
           "coordinator_port=7");
    expect("PET_NNODES=1 PET_NODE_RANK=0 PET_MASTER_ADDR=box", "launcher=local");
    expect("PET_NNODES=4 PET_NODE_RANK=1 PET_MASTER_ADDR=h",
           "launcher=null node_rank=1 num_nodes=4");
}

TEST(flags_win_and_the_rest_follows)
{
    expect(INDEXED "--node-rank=0", "index=1 is_chief=true sources/node_rank=--node-rank");
    expect("JOB_COMPLETION_INDEX=$(I) --index=3", "node_rank=3");
    expect("SPEC_TYPE=worker --role=DatasetWorker", "data_service/should_start=true");
    expect(STEP "SLURM_NODEID=0 --num-nodes=3", "num_nodes=3 peers=null coordinator_host=n1");
    expect(INDEXED "--num-nodes=2 --nproc-per-node=1", "rank=1 world_size=2 local_rank=0");
    expect(INDEXED "--num-nodes=2 --nproc-per-node=8", "rank=null world_size=null");
}

TEST(kubeflow_labels_alone)
{
    expect(PYTORCH_WORKER "MASTER_PORT=tcp://10.0.0.1:1", "job=bert node_rank=null is_chief=false");
    expect(PYTORCH_WORKER "--coordinator=bert-master-0:1 --num-nodes=2",
           "node_rank=1 peers=[bert-master-0,bert-worker-0]");
    expect(PYTORCH TK "replica-type=master",
           "node_rank=0 coordinator_host=bert-master-0 coordinator_port=null");
    expect(TK "operator-name=tfjob-controller" TK "replica-type=ps" TK "replica-index=0",
           "launcher=tf-config node_rank=null is_chief=false");
    expect(TK "operator-name=jaxjob-controller" TK "job-name=j" TK "replica-index=1 --num-nodes=2",
           "node_rank=1 peers=[j-worker-0,j-worker-1]");
}

TEST(world_size_is_not_a_node_count)
{
    expect(PYTORCH_WORKER
           "MASTER_ADDR=bert-master-0 RANK=1 PET_NNODES=2 PET_NPROC_PER_NODE=8 WORLD_SIZE=16",
           "num_nodes=2 nproc_per_node=8 world_size=null");
    expect(PYTORCH_WORKER "PET_RDZV_ENDPOINT=bert-worker-0:1 PET_NNODES=2:4",
           "num_nodes=null node_rank=null");
}

TEST(who_starts_the_coordinator)
{
    expect(PYTORCH_WORKER "PET_RDZV_ENDPOINT=bert-worker-0:1", "starts=true");
    expect(PYTORCH_WORKER "PET_RDZV_ENDPOINT=etcd:2379", "starts=false");
    expect("FQ_RAY_IP=r-head-svc.x RAY_ADDRESS=127.0.0.1:6379",
           "job=r role=head coordinator=r-head-svc.x:6379 starts=true");
    expect("ray.io/cluster=r ray.io/node-type=worker RAY_PORT=tcp://1.2.3.4:5", "starts=false");
    expect(STEP "SLURM_NODEID=0 SLURM_PROCID=0", "starts=true");
    expect(STEP "SLURM_NODEID=0 SLURM_PROCID=1", "is_chief=false starts=false");
    expect(TORCHRUN, "starts=true");
    expect(TORCHRUN "TORCHELASTIC_USE_AGENT_STORE=True", "is_chief=true starts=false");
}

TEST(an_inner_launcher_keeps_the_outer_job)
{
    expect(TORCHRUN, "job=r");
    expect(TORCHRUN INDEXED, "launcher=torchrun job=sweep");
    expect(TORCHRUN STEP, "launcher=torchrun job=7.2");
    expect(STEP "OMPI_COMM_WORLD_RANK=1", "launcher=mpi job=7");
    expect(STEP "PMI_RANK=1", "launcher=slurm");
    expect(STEP STATEFUL, "launcher=slurm job=7.2");
    expect(INDEXED "TPU_WORKER_HOSTNAMES=localhost TPU_WORKER_ID=0", "launcher=indexed-job");
}

TEST(mpi_knows_a_node_rank_only_where_there_is_no_choice)
{
    expect("OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=4 OMPI_MCA_orte_num_nodes=2",
           "rank=2 node_rank=null num_nodes=2");
    expect("OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_SIZE=4",
           "node_rank=0 num_nodes=1 is_chief=false");
    expect("PMI_RANK=1 PMI_SIZE=2", "launcher=mpi rank=1 world_size=2 num_nodes=null");
}

TEST(slurm_ports_differ_between_neighbours)
{
    bool taken[10000] = {0};
    for (int job = 4294960; job < 4295000; job++) {
        for (int step = 0; step < 40; step++) {
            AUTO_FREE char *scene =
                xasprintf("SLURM_JOB_ID=%d SLURM_STEP_ID=%d SLURM_STEP_NODELIST=n", job, step);
            struct task *task = must_detect(scene);
            long ports[] = {task->coordinator_port, task->roster_port};
            task_free(task);
            for (size_t i = 0; i < COUNT_OF(ports); i++) {
                assert_in_range(ports[i], 20000, 29999);
                assert_false(taken[ports[i] - 20000]);
                taken[ports[i] - 20000] = true;
            }
        }
    }
}

TEST(the_chief_takes_no_port_that_training_uses)
{
    for (int job = 10000; job < 15000; job++) {
        AUTO_FREE char *scene =
            xasprintf("SLURM_JOB_ID=%d SLURM_STEP_ID=0 SLURM_STEP_NODELIST=n", job);
        struct task *task = must_detect(scene);
        assert_in_range(task->roster_port, 25000, 29399);
        assert_int_not_equal(task->roster_port, 28028);
        task_free(task);
    }
}

TEST(a_data_service_is_not_counted_among_the_trainers)
{
#define HET                                                                                        \
    "HAS_READERS=TRUE SLURM_JOB_ID=9 SLURM_STEP_ID=0 SLURM_JOB_NODELIST_HET_GROUP_0=d "            \
    "SLURM_JOB_NODELIST_HET_GROUP_1=r[1-2] SLURM_JOB_NODELIST_HET_GROUP_2=g[1-2] "                 \
    "SLURM_STEP_NODELIST=d,g[1-2],r[1-2] SLURM_STEP_NUM_TASKS=7 "                                  \
    "SLURM_STEP_TASKS_PER_NODE=1(x3),2(x2) "
    expect(HET "TASK_TYPE=chief SLURMD_NODENAME=g1 SLURM_NODEID=3 SLURM_PROCID=3",
           "node_rank=0 peers=[g1,g2] rank=0 world_size=4 starts=true");
    expect(HET "TASK_TYPE=worker SLURMD_NODENAME=g2 SLURM_NODEID=4 SLURM_PROCID=6",
           "node_rank=1 rank=3 coordinator_host=g1");
    expect(HET "TASK_TYPE=datasetworker SLURMD_NODENAME=r2 SLURM_NODEID=2 SLURM_PROCID=2",
           "job=9.0 index=1 node_rank=null rank=null starts=false");
    expect("SPEC_TYPE=worker JOB_NAME=j MY_POD_NAME=j-worker-0 --num-nodes=2",
           "node_rank=1 peers=[j-chief-0,j-worker-0] data_service/has_readers=null");
}

TEST(volcano_counts_the_tasks_that_train)
{
    expect(VOLCANO "HOSTNAME=v-worker-0",
           "job=v role=worker node_rank=1 peers=[v-master-0.v,v-worker-0.v]");
    expect(VOLCANO "HOSTNAME=v-cache-0", "role=cache node_rank=null is_chief=false");
    expect("VC_TASK_INDEX=0 VC_A_NUM=1 VC_B_NUM=1 volcano.sh/task-spec=a", "node_rank=null");
}

TEST(partial_views_of_a_cluster)
{
    expect("TF_CONFIG={\"cluster\":{\"worker\":{},\"ps\":[\"p:1\"]},\"task\":{\"type\":\"ps\","
           "\"index\":3}}",
           "index=3 node_rank=null num_nodes=null");
    expect("CLUSTER_SPEC={\"cluster\":{\"workerpool0\":[\"a:1\"],\"workerpool2\":[\"b:1\"]},"
           "\"task\":{\"type\":\"workerpool2\",\"index\":0}}",
           "node_rank=null num_nodes=1");
    expect("-sagemaker={\"hosts\":[\"a\",\"b\"],\"current_host\":\"b\"}",
           "launcher=sagemaker node_rank=1");
    expect("SM_HOSTS=[\"a\",\"b\"] SM_CURRENT_HOST=b SM_DISTRIBUTION_INSTANCE_GROUPS=[\"g\"] "
           "SM_INSTANCE_GROUPS_DICT={\"g\":{\"hosts\":[\"b\"]}}",
           "node_rank=0 peers=[b]");
    expect("TPU_WORKER_HOSTNAMES=a,a,b,b TPU_WORKER_ID=3", "node_rank=1 peers=[a,b]");
    expect("LWS_LEADER_ADDRESS=s-2.s.ml LWS_GROUP_SIZE=2 HOSTNAME=s-2-1", "job=s-2 node_rank=1");
}

TEST(signs_of_other_nodes_rule_out_local)
{
    expect("RANK=3 WORLD_SIZE=8", "launcher=plain num_nodes=null is_chief=false");
    expect("RANK=0 WORLD_SIZE=8", "launcher=plain num_nodes=null");
    expect("RANK=3", "launcher=null num_nodes=null is_chief=null");
    expect("PET_NODE_RANK=2", "launcher=null node_rank=2 is_chief=false");
    expect("--index=0 --job=j --subdomain=s", "launcher=null num_nodes=null");
    expect("RANK=0 WORLD_SIZE=1 PET_MASTER_PORT=1234 PET_NPROC_PER_NODE=4",
           "launcher=local coordinator=box:1234 nproc_per_node=4");
}

TEST(no_rank_spans_what_a_pod_cannot_see)
{
#define ONE_OF_TWO JOBSET JS "job-index=0" JS "replicatedjob-replicas=1" JS "global-replicas=2 "
    expect(ONE_OF_TWO "PET_NNODES=4 PET_MASTER_ADDR=s-w-0-0.s", "node_rank=null peers=null");
    expect(ONE_OF_TWO "--num-nodes=4 --coordinator=s-leader-0-0.s", "node_rank=null starts=false");
    expect(ONE_OF_TWO "--num-nodes=4", "node_rank=1");
    expect(VOLCANO "HOSTNAME=v-master-0 MASTER_ADDR=v-cache-0.v", "node_rank=null num_nodes=null");
    expect(VOLCANO "HOSTNAME=v-worker-0 MASTER_ADDR=v-master-0.v RANK=8 WORLD_SIZE=16",
           "node_rank=1 num_nodes=2");
    expect(INDEXED "PET_NODE_RANK=2 PET_NNODES=3 --subdomain=s", "index=1 node_rank=2 peers=null");
}

TEST(a_lookalike_selects_nothing)
{
    expect(INDEXED "TASK_TYPE=CAUSAL_LM", "launcher=indexed-job node_rank=1");
    expect(POD "JOB_COMPLETION_INDEX=0 PET_NNODES=4 PET_MASTER_ADDR=s-node-0-0.s" JS
               "jobset-name=s" JS "replicatedjob-name=node" JS "job-index=1" JS
               "replicatedjob-replicas=2" JS "global-replicas=2",
           "launcher=jobset node_rank=2");
    expect(POD "HOSTNAME=gpu-node-1 JOB_COMPLETION_INDEX=1 --job=train --subdomain=train",
           "coordinator_host=train-0.train");
    expect(STEP "SLURM_PROCID=1 PMI_RANK=6 PMI_SIZE=8 MPI_LOCALRANKID=2",
           "launcher=mpi rank=6 world_size=8 local_rank=2");
}

TEST(a_host_knows_itself_by_its_first_label)
{
    expect(POD "HOSTNAME=j-0 --job=j --subdomain=s --index=0 --num-nodes=2", "starts=true");
    expect(POD "HOSTNAME=j-1 --job=j --subdomain=s --index=1 --num-nodes=2", "starts=false");
    expect("SLURM_JOB_ID=7 SLURM_JOB_NODELIST=n1 HOSTNAME=n1.example.org", "node_rank=0");
    expect("OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_SIZE=2",
           "coordinator_host=box");
}

TEST(a_refusal_names_its_cause)
{
    expect_refusal(INDEXED "--num-nodes=1", "JOB_COMPLETION_INDEX");
    expect_refusal("--node-rank=2 --num-nodes=2", "--node-rank");
    expect_refusal("--launcher=none", "--launcher");
    expect_refusal("--coordinator=:80", "--coordinator");
    expect_refusal("--subdomain=a/b", "--subdomain");
    expect_refusal("LWS_LEADER_ADDRESS=a LWS_GROUP_SIZE=65537", "LWS_GROUP_SIZE");
    expect_refusal("LWS_LEADER_ADDRESS=a LWS_GROUP_SIZE=0", "LWS_GROUP_SIZE");
    expect_refusal("LWS_LEADER_ADDRESS=$(A)", "LWS_LEADER_ADDRESS");
    expect_refusal(PYTORCH_WORKER "PET_NNODES=4:2", "PET_NNODES");
    expect_refusal(
        "SPEC_TYPE=chief MACHINES_CONFIG={\"dataset_worker\":1,\"num_dataset_workers\":1e9}",
        "MACHINES_CONFIG");
    expect_refusal("TPU_WORKER_HOSTNAMES=a,b MEGASCALE_NUM_SLICES=65536", "MEGASCALE_NUM_SLICES");
    expect_refusal("SKYPILOT_NODE_RANK=0 SKYPILOT_NUM_NODES=3 SKYPILOT_NODE_IPS=a\nb",
                   "SKYPILOT_NUM_NODES");
    expect_refusal("SM_HOSTS=[\"a\"] SM_CURRENT_HOST=b", "SM_CURRENT_HOST");
    expect_refusal("TF_CONFIG={\"cluster\":{\"worker\":[1]}}", "TF_CONFIG");
    expect_refusal(STEP "SLURM_NODEID=2", "SLURM_NODEID");
    expect_refusal(STEP "SLURM_NODEID=0 SLURMD_NODENAME=n2", "SLURM_NODEID");
    expect_refusal(STEP "SLURM_PROCID=4", "SLURM_PROCID");
}

TEST(an_unknown_fact_says_what_would_supply_it)
{
    expect_hint(PYTORCH_WORKER, "num_nodes", "PET_NNODES");
    expect_hint(PYTORCH_WORKER, "peers", "--num-nodes");
    expect_hint(INDEXED, "num_nodes", "--num-nodes (ROLLCALL_NUM_NODES)");
    expect_hint(INDEXED, "coordinator", "--subdomain");
    expect_hint(INDEXED, "rank", "--nproc-per-node 1");
    expect_hint(INDEXED "--nproc-per-node=1", "world_size", "--num-nodes");
    expect_hint("SPEC_TYPE=chief", "data_service/url", "MACHINES_CONFIG");
    expect_hint("SPEC_TYPE=evaluator", "node_rank", "not one of the training nodes");
    expect_hint("TASK_TYPE=chief HAS_READERS=True", "data_service/num_readers", "HET_GROUP_1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_alone_make_a_task),
        cmocka_unit_test(nothing_is_guessed),
        cmocka_unit_test(the_namespace_has_four_sources),
        cmocka_unit_test(numbered_pods_are_named_under_their_subdomain),
        cmocka_unit_test(a_jobset_ranks_job_after_job),
        cmocka_unit_test(our_own_launch_variables_change_nothing),
        cmocka_unit_test(flags_win_and_the_rest_follows),
        cmocka_unit_test(kubeflow_labels_alone),
        cmocka_unit_test(world_size_is_not_a_node_count),
        cmocka_unit_test(who_starts_the_coordinator),
        cmocka_unit_test(an_inner_launcher_keeps_the_outer_job),
        cmocka_unit_test(mpi_knows_a_node_rank_only_where_there_is_no_choice),
        cmocka_unit_test(slurm_ports_differ_between_neighbours),
        cmocka_unit_test(the_chief_takes_no_port_that_training_uses),
        cmocka_unit_test(a_data_service_is_not_counted_among_the_trainers),
        cmocka_unit_test(volcano_counts_the_tasks_that_train),
        cmocka_unit_test(partial_views_of_a_cluster),
        cmocka_unit_test(signs_of_other_nodes_rule_out_local),
        cmocka_unit_test(no_rank_spans_what_a_pod_cannot_see),
        cmocka_unit_test(a_lookalike_selects_nothing),
        cmocka_unit_test(a_host_knows_itself_by_its_first_label),
        cmocka_unit_test(a_refusal_names_its_cause),
        cmocka_unit_test(an_unknown_fact_says_what_would_supply_it),
    };
    return cmocka_run_group_tests_name("task", tests, NULL, NULL);
}
