/* Every flag. Parsing, --help and the man page all come from here. */
#include <limits.h>

#include "base/clock.h"
#include "base/limits.h"
#include "cli.h"

#define AT(member) offsetof(struct options, member)
#define ANY 0, LONG_MAX

/* clang-format off */
const struct option option_table[] = {
    {"listen", "ADDRESS", TEXT, AT(config.listen), FOR_SERVER, NULL,
     "HOST:PORT, [V6]:PORT, or :PORT for every address (default 127.0.0.1:7655)", ANY},
    {"dns-server", "ADDRESS", TEXT, AT(config.dns_server), FOR_SERVER, NULL,
     "Ask this DNS server, IP[:PORT], in place of those in resolv.conf", ANY},
    {"max-runs", "N", NUMBER, AT(config.max_runs), FOR_SERVER, "1000",
     "Runs to keep; the oldest ended run makes room for a new one", 1, 1000000},
    {"max-state", "SIZE", SIZE, AT(config.max_state), FOR_SERVER, "128Mi",
     "The limit on total state, measured as JSON", 64 * KIB, 1024 * MIB},
    {"state-dir", "DIR", TEXT, AT(config.state_dir), FOR_SERVER, NULL,
     "Keep every acknowledged write here, to survive a restart", ANY},
    {"snapshot-on-exit", "FILE", TEXT, AT(config.snapshot_on_exit), FOR_SERVER, NULL,
     "Write a last snapshot here when stopping", ANY},
    {"report", "FILE", TEXT, AT(config.report), FOR_SERVER, NULL,
     "Keep the diagnosis here, as JSON; every member may be given the same path", ANY},
    {"follow", "FILE", TEXT, AT(config.follow), FOR_SERVER, NULL,
     "Mirror the runs in this Ray export log as it is written", ANY},
    {"trust-loopback", NULL, SWITCH, AT(config.trust_loopback), FOR_SERVER, NULL,
     "Ask no token of loopback callers: right in a pod, wrong on a shared host", ANY},
    {"public-read", NULL, SWITCH, AT(config.public_read), FOR_SERVER, NULL,
     "Open the task, roster, run list and metrics to everyone", ANY},

    {"chief", "HOST:PORT|none", TEXT, AT(config.membership.chief), FOR_SERVER, NULL,
     "Member 0's rollcall (default: the coordinator's host, on our own port)", ANY},
    {"lost-after", "DURATION", DURATION, AT(config.membership.lost_after), FOR_SERVER, "15s",
     "Silence after which a member is lost", 30 * MILLISECOND, LONG_MAX},
    {"linger", "DURATION", DURATION, AT(config.membership.linger), FOR_SERVER, "10s",
     "How long a stopping chief stays for members that are still present", ANY},

    {"token", "TOKEN", TEXT, AT(config.token), FOR_TOKEN, NULL,
     "The shared secret; prefer the variable or a file, since ps shows flags", ANY},
    {"token-file", "FILE", TEXT, AT(config.token_file), FOR_TOKEN, NULL,
     "A file that holds the token, read again when it changes", ANY},

    {"labels-file", "FILE", TEXT, AT(config.identity.labels_file), FOR_TASK, NULL,
     "The pod's labels (default /etc/podinfo/labels, if present)", ANY},
    {"annotations-file", "FILE", TEXT, AT(config.identity.annotations_file), FOR_TASK, NULL,
     "The pod's annotations (default /etc/podinfo/annotations, if present)", ANY},
    {"launcher", "NAME", TEXT, AT(config.identity.overrides.launcher), FOR_TASK, NULL,
     "Read the environment as this launcher's", ANY},
    {"job", "NAME", TEXT, AT(config.identity.overrides.job), FOR_TASK, NULL, "The job's name", ANY},
    {"job-uid", "ID", TEXT, AT(config.identity.overrides.job_uid), FOR_TASK, NULL,
     "Names this one execution of the job (default: the launcher's, or the chief makes one)", ANY},
    {"node-name", "NAME", TEXT, AT(config.identity.overrides.node), FOR_TASK, NULL,
     "The machine, for the diagnosis (default: NODE_NAME, or Slurm's name for it)", ANY},
    {"role", "ROLE", TEXT, AT(config.identity.overrides.role), FOR_TASK, NULL, "This task's role", ANY},
    {"index", "N", NUMBER, AT(config.identity.overrides.index), FOR_TASK, NULL,
     "This task's index within its role", 0, INT_MAX},
    {"node-rank", "N", NUMBER, AT(config.identity.overrides.node_rank), FOR_TASK, NULL,
     "This node's rank", 0, MAX_HOSTS - 1},
    {"num-nodes", "N", NUMBER, AT(config.identity.overrides.num_nodes), FOR_TASK, NULL,
     "How many nodes the job has", 1, MAX_HOSTS},
    {"nproc-per-node", "N", NUMBER, AT(config.identity.overrides.nproc_per_node), FOR_TASK, NULL,
     "Processes a node runs; at 1, node ranks are process ranks", 1, MAX_HOSTS},
    {"subdomain", "NAME", TEXT, AT(config.identity.overrides.subdomain), FOR_TASK, NULL,
     "The headless Service that gives the job's pods their names", ANY},
    {"coordinator", "HOST[:PORT]", TEXT, AT(config.identity.overrides.coordinator), FOR_TASK, NULL,
     "Where the framework's coordinator listens", ANY},
    {"coordinator-port", "PORT", NUMBER, AT(config.identity.overrides.coordinator_port), FOR_TASK, NULL,
     "The coordinator's port", 1, UINT16_MAX},
    {"namespace", "NAME", TEXT, AT(config.identity.overrides.namespace), FOR_TASK | FOR_ADDRESSES, NULL,
     "The Kubernetes namespace (default: the pod's own)", ANY},

    {"run-id", "ID", TEXT, AT(config.identity.addresses.run_id), FOR_ADDRESSES, NULL,
     "The Miles run's id (default: from MILES_K8S_RELEASE)", ANY},
    {"run-uuid", "HEX", TEXT, AT(config.identity.addresses.run_uuid), FOR_ADDRESSES, NULL,
     "The Miles run's uuid, 16 hex digits", ANY},
    {"trainer", "ID[:INSTANCE]", LIST, AT(trainers), FOR_ADDRESSES, NULL,
     "A trainer; repeat the flag, or put commas between several (default actor)", ANY},
    {"cells", "N", TEXT, AT(config.identity.addresses.cells), FOR_ADDRESSES, NULL,
     "How many inference cells to expect", ANY},
    {"cluster-domain", "DOMAIN", TEXT, AT(config.identity.addresses.cluster_domain), FOR_ADDRESSES, NULL,
     "The cluster's DNS domain (default cluster.local)", ANY},
    {"cell-index-digits", "N", TEXT, AT(config.identity.addresses.cell_index_digits), FOR_ADDRESSES, NULL,
     "Digits that Miles's chart reserves for a cell's index (default 5)", ANY},

    {"wait-timeout", "DURATION", DURATION, AT(wait_timeout), FOR_RUN, "10m",
     "How long run waits for the roster", ANY},
    {"on-timeout", "fail|start", CHOICE, AT(on_timeout), FOR_RUN, "fail",
     "What run does when that time is up", ANY},
    {"on-failure", "wait|stop", CHOICE, AT(on_failure), FOR_RUN, "wait",
     "Whether run ends CMD, and all that it started, once another rank has failed", ANY},
    {"kill-after", "DURATION", DURATION, AT(kill_after), FOR_RUN, "30s",
     "How long after its SIGTERM run sends SIGKILL", ANY},
    {"capture", "auto|stderr|all|none", CHOICE, AT(capture), FOR_RUN, "auto",
     "Which of CMD's output run reads as it passes it on; auto is all that is no terminal", ANY},
    {"capture-stderr", NULL, SWITCH, AT(capture_stderr), FOR_RUN, NULL,
     "The same as --capture stderr", ANY},
    {"verbose", NULL, SWITCH, AT(verbose), FOR_RUN, NULL,
     "Have run log all that it does, and not just one line", ANY},

    {"url", "URL", TEXT, AT(url), FOR_CLIENT, NULL,
     "The sidecar to ask (default http://127.0.0.1:7655; without it, run serves itself)", ANY},
    {"watch", NULL, SWITCH, AT(watch), FOR_STATUS, NULL, "Keep the status current", ANY},
    {"format", "sh|dotenv|json", CHOICE, AT(format), FOR_ENV, "sh",
     "How env prints the variables", ANY},
    {"timeout", "DURATION", DURATION, AT(timeout), FOR_WAIT, "10m", "How long wait waits", ANY},
};
/* clang-format on */

const size_t option_count = COUNT_OF(option_table);
