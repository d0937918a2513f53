#include "cli/sidecar/sidecar.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "collector/pusher.h"
#include "credentials.h"
#include "derived_token.h"
#include "diagnosis/text.h"
#include "io/net/socket.h"
#include "listen.h"
#include "news.h"
#include "notify/notifier.h"
#include "routes/readiness/readiness.h"
#include "routes/routes.h"
#include "runs/origin.h"
#include "runs/storage/age_timer.h"
#include "runs/storage/follow.h"
#include "runs/storage/job_records.h"
#include "runs/storage/kept_limits.h"
#include "runs/storage/lease_timer.h"
#include "runs/storage/report.h"
#include "runs/storage/snapshot_file.h"
#include "runs/storage/transfer.h"
#include "task/launchers/detect.h"

/* The page asks once a second, or holds a request for less than the first of these. */
#define PAGE_MEMORY (10 * SECOND)
#define PAGE_READING_TIME (2 * SECOND)

struct sidecar {
    struct event_base *loop;
    const struct config *config;
    struct route_context parts;
    struct credentials credentials;
    Origin labelled;
    struct arena arena;
    struct store store;
    struct resolver *resolver;
    struct endpoint listen;
    struct error listen_error; /* why it is not where it was meant to be, if it is not */
    struct derived_token *derived_token;
    struct job_recorder *job_recorder;
    struct report *report;
    struct pusher *pusher;
    struct told told;
    struct age_timer ages;
    struct hold_queue storage_holds;
    struct timer last_reading;
    void (*on_stopped)(void *);
    void *stop_context;
    bool has_files; /* it uses --state-dir, --follow and --snapshot-on-exit */
};

static void wake_waiters(void *context)
{
    struct sidecar *sidecar = context;
    if (sidecar->parts.server)
        http_server_review_polls(sidecar->parts.server);
    pusher_review(sidecar->pusher);
    if (sidecar->parts.readiness)
        readiness_review(sidecar->parts.readiness);
}

static void on_storage_change(void *context)
{
    struct sidecar *sidecar = context;
    hold_queue_review(&sidecar->storage_holds);
    pusher_review(sidecar->pusher);
    if (sidecar->parts.readiness)
        readiness_review(sidecar->parts.readiness);
}

static void offer_report(struct sidecar *sidecar)
{
    struct membership *membership = sidecar->parts.membership;
    struct error ignored;
    if (sidecar->job_recorder && membership)
        job_recorder_offer(sidecar->job_recorder, membership_diagnosis(membership, &ignored));
    if (sidecar->report && membership)
        report_offer(sidecar->report, membership_diagnosis(membership, &ignored),
                     membership_placement(membership)->rank);
}

static bool start_notifying(struct sidecar *sidecar, struct error *err)
{
    const struct config *config = sidecar->config;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    AUTO_BUF struct buf own = {0};
    buf_add_endpoint(&own, *sidecar->listen.host ? sidecar->listen.host : host,
                     sidecar->listen.port);
    const char *page = config->external_url ? config->external_url
                       : config->collector  ? config->collector
                                            : arena_strdup(&sidecar->arena, buf_text(&own));
    return notifier_new(&sidecar->parts.notifier, sidecar->loop,
                        &(struct notifier_config){config->notify, config->notify_file,
                                                  config->ca_file, config->dns_server, page},
                        err);
}

static void on_roster_change(void *context)
{
    struct sidecar *sidecar = context;
    wake_waiters(sidecar);
    offer_report(sidecar);
    news_offer(&sidecar->parts, &sidecar->told, sidecar->config->collector);
}

static void settle_limits(struct sidecar *sidecar)
{
    kept_limits_settle(sidecar->parts.state_dir, &sidecar->store, sidecar->config->has_max_runs,
                       sidecar->config->has_max_state);
}

static void on_disk_recovery(void *context)
{
    struct sidecar *sidecar = context;
    settle_limits(sidecar);
    if (sidecar->parts.membership)
        membership_restore(sidecar->parts.membership);
    lease_timer_review(sidecar->parts.leases);
    wake_waiters(sidecar);
}

static bool open_storage(struct sidecar *sidecar, struct error *err)
{
    const struct config *config = sidecar->config;
    struct route_context *parts = &sidecar->parts;
    if (config->state_dir) {
        parts->state_dir = state_dir_open(
            sidecar->loop, config->state_dir, parts->store,
            (struct state_dir_callbacks){on_storage_change, on_disk_recovery, sidecar}, err);
        if (!parts->state_dir)
            return false;
        settle_limits(sidecar);
    }
    if (config->follow)
        parts->follower = follower_new(sidecar->loop, config->follow, parts->store, parts->leases,
                                       parts->state_dir);
    return true;
}

static bool open_server(struct sidecar *sidecar, struct error *err)
{
    const struct config *config = sidecar->config;
    /* An export is never larger than the state that it holds, but for its few opening fields. */
    size_t largest_export = sidecar->store.max_charged_bytes + KIB;
    struct http_config http = {
        .listen = sidecar->listen,
        .access = sidecar->credentials.policy,
        .routes = routes_all().routes,
        .route_count = routes_all().count,
        .max_import_bytes = largest_export > MAX_BODY_BYTES ? largest_export : MAX_BODY_BYTES,
        .context = &sidecar->parts,
    };
    if (config->port_to_keep && !http.listen.port)
        http.listen.port = config->port_to_keep;
    sidecar->parts.server = http_server_start(sidecar->loop, &http, err);
    if (sidecar->parts.server || !config->may_do_without_port)
        return sidecar->parts.server;
    sidecar->listen_error = *err;
    http.listen = sidecar->listen = (struct endpoint){"127.0.0.1", config->port_to_keep};
    sidecar->parts.server = http_server_start(sidecar->loop, &http, err);
    return sidecar->parts.server;
}

static void join_roster(struct sidecar *sidecar)
{
    const struct config *config = sidecar->config;
    struct route_context *parts = &sidecar->parts;
    bool has_private_port = config->membership.is_embedded && !config->listen;
    parts->membership = membership_new(&(struct membership_parts){
        .config = &config->membership,
        .loop = sidecar->loop,
        .resolver = sidecar->resolver,
        .token = &sidecar->credentials.token,
        .identity = parts->identity,
        .store = parts->store,
        .state_dir = parts->state_dir,
        .server = parts->server,
        .labelled = &sidecar->labelled,
        .shared_port = has_private_port ? 0 : sidecar->listen.port,
        .why_unreachable = sidecar->listen_error.kind ? sidecar->listen_error.detail : NULL,
        .on_change = on_roster_change,
        .context = sidecar,
    });
}

static void start_pushing(struct sidecar *sidecar)
{
    const struct config *config = sidecar->config;
    sidecar->pusher = pusher_new(&(struct pusher_parts){
        .collector = {.url = config->collector,
                      .token = config->collector_token,
                      .token_file = config->collector_token_file,
                      .dns_server = config->dns_server,
                      .ca_file = config->ca_file,
                      .is_collector = true},
        .loop = sidecar->loop,
        .store = sidecar->parts.store,
        .identity = sidecar->parts.identity,
        .membership = sidecar->parts.membership,
        .labelled = &sidecar->labelled,
        .interval = config->membership.lost_after,
        .stands_alone = config->membership.is_embedded && getenv("SLURM_JOB_ID") &&
                        !config->identity.overrides.job_uid &&
                        membership_placement(sidecar->parts.membership)->expected == 1,
        .uses_home = config->membership.is_embedded,
        .grace = config->membership.is_embedded ? 0 : config->membership.linger,
    });
}

static bool read_labels(const struct text_list *labels, Origin *origin, struct arena *arena,
                        struct error *err)
{
    rollcall__v1__origin__init(origin);
    for (size_t i = 0; i < labels->count; i++)
        if (!origin_add_labels(origin, labels->items[i], arena, err))
            return fail_within(err, "--label: ");
    return true;
}

static bool check_dns_server(const char *text, struct error *err)
{
    struct endpoint at;
    union socket_address address;
    return !text ||
           (endpoint_parse(text, &at, err) && socket_address_parse(at.host, 0, &address)) ||
           fail(err, ERR_MALFORMED, "--dns-server: expected IP[:PORT], got \"%s\"", text);
}

bool sidecar_check_config(const struct config *config, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct text_list origins = {0};
    return listen_flag_parse(config->listen, &(struct endpoint){0}, err) &&
           check_dns_server(config->dns_server, err) &&
           chief_flag_check(config->membership.chief, err) &&
           task_check_overrides(&config->identity.overrides, err) &&
           address_check(&config->identity.addresses, err) &&
           read_labels(&config->labels, &(Origin){0}, &arena, err) &&
           credentials_read_origins(config, &origins, &arena, err);
}

static void on_token_settled(void *context)
{
    membership_refresh(((struct sidecar *)context)->parts.membership);
}

/* A job of one member needs a token only to be looked at from a cluster's login node. */
static void derive_token(struct sidecar *sidecar)
{
    const struct config *config = sidecar->config;
    struct placement placement;
    struct error ignored;
    if (membership_find_placement(&placement, sidecar->parts.identity, config->membership.chief, 0,
                                  &ignored) &&
        (placement.expected > 1 || getenv("SLURM_JOB_ID")))
        sidecar->derived_token = derived_token_new(sidecar->loop, &sidecar->credentials.token,
                                                   &placement, on_token_settled, sidecar);
    placement_free(&placement);
}

static void remember_attempt(void *sidecar, const Diagnosis *earlier)
{
    if (((struct sidecar *)sidecar)->parts.membership)
        membership_remember(((struct sidecar *)sidecar)->parts.membership, earlier);
}

static void start_recording(struct sidecar *sidecar)
{
    const struct placement *placement = membership_placement(sidecar->parts.membership);
    if (!placement->expected || placement->rank)
        return;
    char host[HOST_NAME_MAX + 1] = "", *aliases[3];
    gethostname(host, HOST_NAME_MAX);
    JobRecord record = ROLLCALL__V1__JOB_RECORD__INIT;
    record.job = (char *)membership_run_id(sidecar->parts.membership);
    SET_TEXT(&record, given_name, placement->job);
    record.job_uid = placement->job_uid ? placement->job_uid : "";
    record.host = placement->host ? placement->host : host;
    const char *known_as = placement_is_remote(placement) ? placement->chief.host : host;
    record.address = *sidecar->listen.host ? sidecar->listen.host : (char *)known_as;
    record.port = (uint32_t)sidecar->listen.port;
    record.has_derived_token = sidecar->credentials.token.is_derived;
    record.started_ns = sidecar->parts.started_ns;
    record.aliases = aliases;
    const char *array = getenv("SLURM_ARRAY_JOB_ID"), *task = getenv("SLURM_ARRAY_TASK_ID");
    if (getenv("SLURM_JOB_ID"))
        aliases[record.n_aliases++] = getenv("SLURM_JOB_ID");
    if (getenv("SLURM_JOB_NAME"))
        aliases[record.n_aliases++] = getenv("SLURM_JOB_NAME");
    if (array && task) {
        aliases[record.n_aliases++] = (char *)array;
        SET(&record, array_task, arena_printf(&sidecar->arena, "%s_%s", array, task));
    }
    sidecar->job_recorder = job_recorder_new(sidecar->loop, &record);
    if (getenv("SLURM_RESTART_COUNT"))
        job_recorder_recall(sidecar->job_recorder, remember_attempt, sidecar);
    offer_report(sidecar);
}

static bool start(struct sidecar *sidecar, struct error *err)
{
    const struct config *config = sidecar->config;
    struct route_context *parts = &sidecar->parts;
    if (!sidecar_check_config(config, err) ||
        !listen_flag_parse(config->listen, &sidecar->listen, err) ||
        !(parts->identity = identity_new(&config->identity, err)) ||
        !read_labels(&config->labels, &sidecar->labelled, &sidecar->arena, err) ||
        !credentials_init(&sidecar->credentials, config, err))
        return false;
    origin_add_pod_labels(&sidecar->labelled, identity_pod_labels(parts->identity),
                          &sidecar->arena);
    const struct credentials *credentials = &sidecar->credentials;
    if (config->membership.is_embedded && !credentials->token.value)
        derive_token(sidecar);
    bool has_token = credentials->token.value || credentials->token.is_derived;
    parts->has_push_token = credentials->push_token.value;
    /* Every rank's `run` is given the same flags, and the files that they name are the chief's. */
    sidecar->has_files = !config->membership.is_embedded ||
                         listen_as_embedded(&sidecar->listen, config, parts->identity, has_token);
    if (!start_notifying(sidecar, err) || (sidecar->has_files && !open_storage(sidecar, err)) ||
        !open_server(sidecar, err))
        return false;
    parts->transfers =
        transfers_new(sidecar->loop, parts->store, parts->state_dir, on_storage_change, sidecar);
    sidecar->report = report_new(sidecar->loop, config->report);
    join_roster(sidecar);
    start_pushing(sidecar);
    offer_report(sidecar);
    parts->readiness = readiness_new(sidecar->resolver,
                                     (struct readiness_sources){parts->identity, parts->membership,
                                                                parts->store, parts->state_dir});

    sidecar->listen.port = http_server_port(parts->server);
    if (config->membership.is_embedded && !config->is_check)
        start_recording(sidecar);
    listen_announce(&sidecar->listen, config,
                    has_token || parts->has_push_token || credentials->read_token.value);
    struct error problem;
    /* A chief that has no roster for this reason says so in its first line. */
    if (sidecar->listen_error.kind && membership_roster(parts->membership, &problem))
        log_warn("%s", sidecar->listen_error.detail);
    if (!identity_task(parts->identity, &problem) && !config->membership.is_embedded)
        log_warn("the task is not known: %s", problem.detail);
    return true;
}

static void finish_stopping(void *context)
{
    struct sidecar *sidecar = context;
    sidecar->on_stopped(sidecar->stop_context);
}

struct sidecar *sidecar_start(struct event_base *loop, const struct config *config,
                              struct error *err)
{
    struct sidecar *sidecar = xcalloc(1, sizeof *sidecar);
    sidecar->loop = loop;
    sidecar->config = config;
    store_init(&sidecar->store, (size_t)config->max_runs, (size_t)config->max_state);
    sidecar->store.followed_lease = config->follow_lease;
    sidecar->store.on_change = wake_waiters;
    sidecar->store.on_change_context = sidecar;
    sidecar->resolver = resolver_new(loop, config->dns_server);
    sidecar->parts = (struct route_context){.store = &sidecar->store,
                                            .leases = lease_timer_new(loop, &sidecar->store),
                                            .storage_holds = &sidecar->storage_holds,
                                            .started_ns = clock_wall()};
    timer_init(&sidecar->last_reading, loop, finish_stopping, sidecar);
    age_timer_init(&sidecar->ages, loop, &sidecar->store, config->max_age);
    hold_queue_init(&sidecar->storage_holds, loop);
    /* A crowd of pollers must not shut writes out. */
    sidecar->storage_holds.is_unlimited = true;
    if (start(sidecar, err))
        return sidecar;
    sidecar_free(sidecar);
    return NULL;
}

/* A `run` takes its page along when it exits, so one that is open gets time to read the end. */
static void on_membership_stopped(void *context)
{
    struct sidecar *sidecar = context;
    uint64_t seen_at = sidecar->parts.page_seen_at;
    if (sidecar->config->membership.is_embedded && seen_at &&
        clock_steady() < seen_at + PAGE_MEMORY)
        timer_start_by(&sidecar->last_reading, PAGE_READING_TIME);
    else
        finish_stopping(sidecar);
}

void sidecar_stop(struct sidecar *sidecar, void (*done)(void *), void *context)
{
    sidecar->on_stopped = done;
    sidecar->stop_context = context;
    membership_stop(sidecar->parts.membership, on_membership_stopped, sidecar);
}

struct membership *sidecar_membership(const struct sidecar *sidecar)
{
    return sidecar->parts.membership;
}

const struct endpoint *sidecar_address(const struct sidecar *sidecar)
{
    return &sidecar->listen;
}

void sidecar_describe_failure(const struct sidecar *sidecar, struct buf *out)
{
    struct error ignored;
    const Diagnosis *diagnosis = membership_diagnosis(sidecar->parts.membership, &ignored);
    if (diagnosis && diagnosis_is_bad(diagnosis) && (diagnosis->cause || diagnosis->n_others))
        diagnosis_to_text(out, diagnosis);
}

static bool write_last_snapshot(const struct sidecar *sidecar)
{
    const char *path = sidecar->config->snapshot_on_exit;
    if (!path || !sidecar->has_files)
        return true;
    const struct membership *membership = sidecar->parts.membership;
    const struct placement *placement = membership_placement(membership);
    /* A sidecar that has yet to learn its rank may be a member too. */
    bool may_be_member =
        placement->rank ||
        (!placement->expected && !chief_flag_is_none(sidecar->config->membership.chief) &&
         !sidecar->store.by_id.count);
    const char *chiefs_run = may_be_member ? membership_run_id(membership) : NULL;
    struct error err;
    if (state_dir_check_loaded(sidecar->parts.state_dir, &err) &&
        snapshot_file_write(path, &sidecar->store, chiefs_run, &err))
        return true;
    log_error("--snapshot-on-exit: %s", err.detail);
    return false;
}

bool sidecar_free(struct sidecar *sidecar)
{
    struct route_context *parts = &sidecar->parts;
    timer_free(&sidecar->last_reading);
    if (parts->transfers)
        transfers_finish(parts->transfers);
    if (parts->follower)
        follower_finish(parts->follower);
    parts->follower = NULL;
    bool succeeded = true;
    if (parts->server) {
        membership_conclude(parts->membership);
        state_dir_flush(parts->state_dir);
        http_server_stop(parts->server);
        parts->server = NULL;
        state_dir_flush(parts->state_dir);
        succeeded = write_last_snapshot(sidecar);
        pusher_finish(sidecar->pusher);
        sidecar->pusher = NULL;
    }
    struct notifier *notifier = parts->notifier;
    parts->notifier = NULL;
    notifier_finish(notifier);
    if (parts->membership) {
        membership_free(parts->membership);
        readiness_free(parts->readiness);
        parts->membership = NULL;
        parts->readiness = NULL;
    }
    report_free(sidecar->report);
    job_recorder_free(sidecar->job_recorder);
    derived_token_free(sidecar->derived_token);
    resolver_free(sidecar->resolver);
    credentials_free(&sidecar->credentials);
    rate_limit_free(&parts->push_rates);
    age_timer_free(&sidecar->ages);
    arena_free(&sidecar->arena);
    identity_free(parts->identity);
    /* A thread that is stuck on the disk may still read the store. */
    if (!state_dir_close(parts->state_dir))
        return succeeded;
    if (parts->transfers)
        transfers_free(parts->transfers);
    lease_timer_free(parts->leases);
    hold_queue_free(&sidecar->storage_holds);
    store_free(&sidecar->store);
    free(sidecar);
    return succeeded;
}
