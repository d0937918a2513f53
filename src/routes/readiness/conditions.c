#include "conditions.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "task/identity/answers.h"

#define KEPT_AFTER_WAIT (15 * SECOND)
/* /readyz never blocks, so each call is answered by the probe that the last one left running. */
#define KEPT_FOR_READYZ (5 * MINUTE)

enum { MOST_HOSTS_NAMED = 6 };

struct port_check {
    unsigned condition;
    struct probe *probe;
    char *name;
};

struct condition {
    const char *name;
    /* Adds the ports that must be open, or fails if they are not known. May be NULL. */
    bool (*prepare)(struct checks *checks, const struct condition *condition, struct error *err);
    /* For what is no port. May be NULL. */
    bool (*holds)(const struct checks *checks, struct buf *why);
};

static unsigned bit_of(const struct condition *condition);

static void add_port(struct checks *checks, const struct condition *condition, const char *host,
                     long port)
{
    AUTO_BUF struct buf name = {0};
    buf_add_endpoint(&name, host, (int)port);
    struct probe *probe = probe_acquire(checks->prober, host, (int)port);
    probe_confirm(probe, checks->since);
    checks->ports = xreallocarray(checks->ports, checks->port_count + 1, sizeof *checks->ports);
    checks->ports[checks->port_count++] =
        (struct port_check){bit_of(condition), probe, buf_take(&name)};
}

static bool prepare_coordinator(struct checks *checks, const struct condition *condition,
                                struct error *err)
{
    const struct task *task = identity_task(checks->sources->identity, err);
    if (!task)
        return false;
    if (task->starts_coordinator)
        return true;
    if (!task->coordinator_host || task->coordinator_port == UNKNOWN)
        return task_fail_unknown(task, "coordinator", err);
    add_port(checks, condition, task->coordinator_host, task->coordinator_port);
    return true;
}

static bool prepare_dispatcher(struct checks *checks, const struct condition *condition,
                               struct error *err)
{
    const struct task *task = identity_task(checks->sources->identity, err);
    if (!task)
        return false;
    const struct data_service *data = &task->data_service;
    if (data->is_dispatcher)
        return true;
    if (!data->dispatcher_host)
        return task_fail_unknown(task, "data_service/dispatcher_address", err);
    add_port(checks, condition, data->dispatcher_host, data->port);
    return true;
}

static bool prepare_readers(struct checks *checks, const struct condition *condition,
                            struct error *err)
{
    const struct task *task = identity_task(checks->sources->identity, err);
    if (!task)
        return false;
    const struct data_service *data = &task->data_service;
    if (!task->launcher)
        return fail(
            err, ERR_NOT_FOUND,
            "this sidecar sees neither SPEC_TYPE nor TASK_TYPE: set them on it, or POST /v1/task");
    if (data->has_readers && !data->readers.hosts && data->num_readers != 0)
        return task_fail_unknown(task, "data_service/flight_server_addresses", err);
    for (size_t i = 0; data->readers.hosts && i < data->readers.count; i++)
        if (!data->is_reader || !text_equal(data->readers.hosts[i], data->worker_host))
            add_port(checks, condition, data->readers.hosts[i], data->port);
    return true;
}

/* A cell's first label is its pod's name. The object store's is the prefix of its pods'. */
static bool is_this_pod(const struct task *task, const char *host, bool names_service)
{
    size_t length = strcspn(host, ".");
    if (!task || !task->host || strncmp(task->host, host, length) != 0)
        return false;
    char next = task->host[length];
    return !next || next == '.' || (names_service && next == '-');
}

static void add_book_address(struct checks *checks, const struct condition *condition,
                             const json_t *address)
{
    struct endpoint at;
    struct error ignored;
    if (endpoint_parse(json_string_value(address), &at, &ignored) &&
        !is_this_pod(identity_task(checks->sources->identity, &ignored), at.host,
                     text_equal(condition->name, "object_store")))
        add_port(checks, condition, at.host, at.port);
}

/* These conditions are named after the address book's fields. */
static bool prepare_from_book(struct checks *checks, const struct condition *condition,
                              struct error *err)
{
    json_auto_t *book = identity_address_book(checks->sources->identity, NULL, err);
    if (!book) {
        err->kind = ERR_NOT_FOUND;
        return false;
    }
    json_t *field = json_object_get(book, condition->name), *address;
    const char *id;
    if (json_is_string(field))
        add_book_address(checks, condition, field);
    json_object_foreach (field, id, address)
        add_book_address(checks, condition, address);
    return true;
}

static bool prepare_roster(struct checks *checks, UNUSED const struct condition *condition,
                           struct error *err)
{
    struct membership *membership = checks->sources->membership;
    if (checks->counts_at_barrier)
        checks->starts = membership_begin_wait(membership);
    else
        checks->starts = membership_starts(membership);
    return membership_roster(membership, err);
}

/* A waiter that slept through a complete roster is still released, or it would hold up the rest. */
static bool roster_holds(const struct checks *checks, struct buf *why)
{
    const struct membership *membership = checks->sources->membership;
    return membership_starts(membership) > checks->starts ||
           membership_is_complete(membership, why);
}

static bool task_holds(const struct checks *checks, struct buf *why)
{
    struct error problem;
    const struct task *task = identity_task(checks->sources->identity, &problem);
    if (!task && why)
        buf_puts(why, problem.detail);
    return task;
}

static bool storage_holds(const struct checks *checks, struct buf *why)
{
    struct state_dir *dir = checks->sources->state_dir;
    state_dir_inspect(dir);
    struct error unloaded;
    const struct error *problem = state_dir_problem(dir);
    if (!problem && !state_dir_check_loaded(dir, &unloaded))
        problem = &unloaded;
    if (problem && why)
        buf_puts(why, problem->detail);
    return !problem;
}

static const struct part *newest_record(const struct store *store)
{
    const struct part *newest = NULL;
    for (size_t i = store ? store->by_age.count : 0; i-- > 0 && !newest;)
        newest = run_part(store->by_age.items[i], PART_RUN);
    return newest;
}

static bool running_holds(const struct checks *checks, struct buf *why)
{
    struct membership *membership = checks->sources->membership;
    const struct part *newest = newest_record(checks->sources->store);
    const struct part *copy = newest_record(membership_replica_store(membership));
    if (copy && (!newest || copy->time_ns >= newest->time_ns)) {
        newest = copy;
        /* A copy goes stale when its chief has gone. */
        struct error ignored;
        if (membership_roster(membership, &ignored)->first_failure.rank != NO_RANK) {
            if (why)
                membership_describe_failure(membership, why);
            return false;
        }
    }
    if (newest && newest->status == RUN_STATUS(RUNNING))
        return true;
    const char *status = newest ? status_name(PART_RUN, newest->status) : NULL;
    if (why && newest)
        buf_printf(why, "the newest run is %s", status ? status : "without a status");
    else if (why)
        buf_puts(why, "there is no run yet");
    return false;
}

static const struct condition conditions[] = {
    {"coordinator", prepare_coordinator, NULL},
    {"dispatcher", prepare_dispatcher, NULL},
    {"readers", prepare_readers, NULL},
    {"trainer_controllers", prepare_from_book, NULL},
    {"inference_controller", prepare_from_book, NULL},
    {"object_store", prepare_from_book, NULL},
    {"roster", prepare_roster, roster_holds},
    {"task", NULL, task_holds},
    {"storage", NULL, storage_holds},
    {"running", NULL, running_holds},
};

static unsigned bit_of(const struct condition *condition)
{
    return 1U << (condition - conditions);
}

void conditions_name(struct buf *out, unsigned set)
{
    const char *separator = "";
    for (size_t i = 0; i < COUNT_OF(conditions); i++) {
        if (set >> i & 1) {
            buf_printf(out, "%s%s", separator, conditions[i].name);
            separator = ", ";
        }
    }
}

static bool add_condition(const char *name, unsigned *wanted, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(conditions); i++) {
        if (strcmp(conditions[i].name, name) == 0) {
            *wanted |= 1U << i;
            return true;
        }
    }
    AUTO_BUF struct buf names = {0};
    conditions_name(&names, ~0U);
    return fail(err, ERR_MALFORMED, "for: \"%.100s\" is no condition; expected any of %s", name,
                buf_text(&names));
}

bool conditions_parse(const struct target *target, unsigned *wanted, struct error *err)
{
    *wanted = 0;
    for (size_t i = 0; i < target->query_count; i++) {
        if (strcmp(target->query[i].name, "for") != 0)
            continue;
        AUTO_FREE char *list = xstrdup(target->query[i].value);
        for (char *rest = list, *name; (name = strsep(&rest, ", "));)
            if (*name && !add_condition(name, wanted, err))
                return false;
    }
    return true;
}

bool checks_start(struct checks *checks, const struct readiness_sources *sources,
                  struct prober *prober, unsigned wanted, uint64_t since, bool counts_at_barrier,
                  struct error *err)
{
    *checks = (struct checks){.sources = sources,
                              .prober = prober,
                              .wanted = wanted,
                              .identity_revision = identity_revision(sources->identity),
                              .since = since,
                              .counts_at_barrier = counts_at_barrier};
    for (size_t i = 0; i < COUNT_OF(conditions); i++)
        if (wanted >> i & 1 && conditions[i].prepare &&
            !conditions[i].prepare(checks, &conditions[i], err))
            return fail_within(err, "%s: ", conditions[i].name);
    return true;
}

void checks_free(struct checks *checks)
{
    for (size_t i = 0; i < checks->port_count; i++) {
        probe_release(checks->ports[i].probe, checks->since ? KEPT_AFTER_WAIT : KEPT_FOR_READYZ);
        free(checks->ports[i].name);
    }
    free(checks->ports);
    *checks = (struct checks){0};
}

static bool ports_are_open(const struct checks *checks, unsigned condition, struct buf *why)
{
    size_t closed = 0;
    bool lacks_record = false;
    for (size_t i = 0; i < checks->port_count && (why || !closed); i++) {
        const struct port_check *port = &checks->ports[i];
        const struct probe_result *result = probe_result(port->probe);
        if (port->condition != condition ||
            (result->is_open && result->checked_at >= checks->since))
            continue;
        lacks_record |= result->has_no_record;
        if (closed++ < MOST_HOSTS_NAMED && why)
            buf_printf(why, "%s%s (%s)", closed > 1 ? ", " : "", port->name,
                       result->is_open ? "being checked again" : result->reason);
    }
    if (why && closed > MOST_HOSTS_NAMED)
        buf_printf(why, " and %zu more", closed - MOST_HOSTS_NAMED);
    if (why && lacks_record)
        buf_puts(why, NO_RECORD_HINT);
    return !closed;
}

bool checks_hold(const struct checks *checks, struct buf *why)
{
    bool all_hold = true;
    for (size_t i = 0; i < COUNT_OF(conditions); i++) {
        const struct condition *condition = &conditions[i];
        AUTO_BUF struct buf reason = {0};
        if (!(checks->wanted >> i & 1) ||
            (condition->holds ? condition->holds(checks, why ? &reason : NULL)
                              : ports_are_open(checks, 1U << i, why ? &reason : NULL)))
            continue;
        if (why)
            buf_printf(why, "%s%s: %s", all_hold ? "" : "; ", condition->name, buf_text(&reason));
        all_hold = false;
    }
    return all_hold;
}
