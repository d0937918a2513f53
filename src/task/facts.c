#include "task/facts.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/endpoint.h"
#include "base/json_in.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"

void detection_init(struct detection *d, const struct task_inputs *inputs, struct task *task,
                    struct error *err)
{
    const struct fact unknown = {.number = UNKNOWN};
    *d = (struct detection){
        .inputs = inputs,
        .task = task,
        .arena = &task->arena,
        .facts = {.index = unknown,
                  .is_chief = unknown,
                  .node_rank = unknown,
                  .num_nodes = unknown,
                  .rank = unknown,
                  .world_size = unknown,
                  .local_rank = unknown,
                  .nproc_per_node = unknown,
                  .coordinator_port = unknown},
        .starts_coordinator = UNKNOWN,
        .is_slurm_step = UNKNOWN,
        .err = err,
    };
    task->roster_port = UNKNOWN;
    task->data_service.port = UNKNOWN;
}

void reject(struct detection *d, const char *name, const char *format, ...)
{
    if (d->failed)
        return;
    char reason[sizeof d->err->detail];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    error_set(d->err, ERR_ENVIRONMENT, "%s: %s", name, reason);
    d->failed = true;
}

const char *lookup(struct detection *d, const char *name)
{
    bool is_variable = isupper((unsigned char)*name);
    if (is_variable && !task_reads_variable(name)) {
        log_error("detection reads %s, which variables.c does not list", name);
        abort();
    }
    const json_t *value = json_object_get(is_variable ? d->inputs->env : d->inputs->labels, name);
    if (!value && !is_variable)
        value = json_object_get(d->inputs->annotations, name);

    const char *text = json_string_value(value);
    if (!text || !*text)
        return NULL;
    if (isspace((unsigned char)text[0]) || isspace((unsigned char)text[strlen(text) - 1]))
        text = text_trim(arena_strdup(d->arena, text));
    return *text ? text : NULL;
}

long lookup_number(struct detection *d, const char *name, long min, long max)
{
    const char *text = lookup(d, name);
    uint64_t number;
    if (text && text_to_uint(text, (uint64_t)max, &number) && (long)number >= min)
        return (long)number;
    if (text)
        reject(d, name, "expected a whole number from %ld to %ld, got \"%.100s\"", min, max, text);
    return UNKNOWN;
}

long peek_number(struct detection *d, const char *name)
{
    const char *text = lookup(d, name);
    uint64_t number;
    return text && text_to_uint(text, UINT32_MAX, &number) ? (long)number : UNKNOWN;
}

json_t *parse_json(struct detection *d, const char *name, const char *text, json_type type)
{
    if (!text)
        return NULL;
    struct error problem;
    json_t *value = json_in_parse(text, strlen(text), &problem);
    if (value && json_typeof(value) == type)
        return value;
    if (value)
        reject(d, name, "expected a JSON %s", type == JSON_ARRAY ? "list" : "object");
    else
        reject(d, name, "%s", problem.detail);
    json_decref(value);
    return NULL;
}

json_t *lookup_json(struct detection *d, const char *name, json_type type)
{
    return parse_json(d, name, lookup(d, name), type);
}

const char *parse_host(struct detection *d, const char *name, const char *text, long *port)
{
    if (!text)
        return NULL;
    struct endpoint endpoint;
    struct error problem;
    if (!endpoint_parse(text, &endpoint, &problem) || !*endpoint.host || !endpoint.port) {
        reject(d, name, "expected HOST, HOST:PORT or [V6]:PORT, got \"%.100s\"", text);
        return NULL;
    }
    if (port)
        *port = endpoint.port;
    return arena_strdup(d->arena, endpoint.host);
}

static bool make_room(struct detection *d, const char *name, size_t more, struct host_list *list)
{
    if (list->count + more > MAX_HOSTS)
        reject(d, name, "expected at most %d hosts", MAX_HOSTS);
    if (d->failed || !more)
        return false;
    const char **hosts = arena_array(d->arena, list->count + more, sizeof *hosts);
    for (size_t i = 0; i < list->count; i++)
        hosts[i] = list->hosts[i];
    list->hosts = hosts;
    return true;
}

static void add_host(struct detection *d, const char *name, const char *text,
                     struct host_list *list)
{
    const char *host = parse_host(d, name, text, NULL);
    if (host)
        list->hosts[list->count++] = host;
}

struct host_list lookup_hosts(struct detection *d, const char *name)
{
    static const char separators[] = ", \t\r\n";
    struct host_list list = {0};
    AUTO_FREE char *text = xstrdup(lookup(d, name));
    if (!text)
        return list;

    size_t count = 0;
    for (const char *at = text; *(at += strspn(at, separators)); at += strcspn(at, separators))
        count++;
    if (!count)
        reject(d, name, "expected at least one host");
    if (!make_room(d, name, count, &list))
        return list;
    for (char *rest = text, *word; (word = strsep(&rest, separators));)
        if (*word)
            add_host(d, name, word, &list);
    return d->failed ? (struct host_list){0} : list;
}

void add_json_hosts(struct detection *d, const char *name, const json_t *array,
                    struct host_list *list)
{
    if (array && !json_is_array(array))
        reject(d, name, "expected a list of hosts");
    if (!make_room(d, name, json_array_size(array), list))
        return;
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_in_text(json_array_get(array, i));
        if (!text)
            reject(d, name, "expected each host to be a string");
        add_host(d, name, text, list);
    }
}

void add_hosts(struct detection *d, const char *name, struct host_list more, struct host_list *list)
{
    if (make_room(d, name, more.count, list))
        for (size_t i = 0; i < more.count; i++)
            list->hosts[list->count++] = more.hosts[i];
}

long find_host(struct host_list list, const char *host)
{
    for (size_t i = 0; i < list.count; i++)
        if (text_equal(list.hosts[i], host))
            return (long)i;
    return UNKNOWN;
}

void set_text(struct detection *d, struct fact *fact, const char *text, const char *source)
{
    if (fact->source || !text)
        return;
    if (strlen(text) > MAX_ID_BYTES) {
        reject(d, source, "expected at most %d bytes", MAX_ID_BYTES);
        return;
    }
    fact->text = arena_strdup(d->arena, text);
    fact->source = source;
}

void set_number(struct fact *fact, long number, const char *source)
{
    if (fact->source || number == UNKNOWN)
        return;
    fact->number = number;
    fact->source = source;
}

void set_same(struct fact *fact, const struct fact *other)
{
    set_number(fact, other->number, other->source);
    if (!fact->wanted)
        fact->wanted = other->wanted;
}

void set_role(struct detection *d, const char *role, const char *source)
{
    AUTO_FREE char *lower = xstrdup(role);
    for (char *at = lower; at && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    set_text(d, &d->facts.role, lower, source);
}

void set_coordinator(struct detection *d, const char *address, const char *source)
{
    long port = UNKNOWN;
    set_text(d, &d->facts.coordinator_host, parse_host(d, source, address, &port), source);
    set_number(&d->facts.coordinator_port, port, source);
}

void set_peers(struct detection *d, struct host_list peers, const char *source)
{
    if (!want(d, &d->facts.peers, source) || !peers.count)
        return;
    d->task->peers = peers;
    d->facts.peers.source = source;
    set_number(&d->facts.num_nodes, (long)peers.count, source);
}

bool want(struct detection *d, struct fact *fact, const char *name)
{
    if (!fact->source && !fact->wanted)
        fact->wanted = arena_strdup(d->arena, name);
    return !fact->source;
}

void take_text(struct detection *d, struct fact *fact, const char *name)
{
    if (want(d, fact, name))
        set_text(d, fact, lookup(d, name), name);
}

static long limit_of(const struct detection *d, const struct fact *fact)
{
    return fact == &d->facts.node_rank || fact == &d->facts.num_nodes ? MAX_HOSTS : MAX_PROCESSES;
}

void take_rank(struct detection *d, struct fact *fact, const char *name)
{
    if (want(d, fact, name))
        set_number(fact, lookup_number(d, name, 0, limit_of(d, fact) - 1), name);
}

void take_count(struct detection *d, struct fact *fact, const char *name)
{
    if (want(d, fact, name))
        set_number(fact, lookup_number(d, name, 1, limit_of(d, fact)), name);
}

void take_role(struct detection *d, const char *name)
{
    if (want(d, &d->facts.role, name))
        set_role(d, lookup(d, name), name);
}

void take_coordinator(struct detection *d, const char *name)
{
    /* --coordinator may have given only the host. */
    if (want(d, &d->facts.coordinator_host, name) || !d->facts.coordinator_port.source)
        set_coordinator(d, lookup(d, name), name);
}

void take_port(struct detection *d, const char *name)
{
    if (want(d, &d->facts.coordinator_port, name))
        set_number(&d->facts.coordinator_port, lookup_number(d, name, 1, UINT16_MAX), name);
}

bool has_role(const struct detection *d, const char *role)
{
    return text_equal(d->facts.role.text, role);
}

const char *first_label(struct detection *d, const char *host)
{
    size_t length = host ? strcspn(host, ".:") : 0;
    return length && length <= MAX_ID_BYTES ? arena_strndup(d->arena, host, length) : NULL;
}

const char *before_suffix(struct detection *d, const char *name, const char *suffix)
{
    if (!name || strlen(name) <= strlen(suffix))
        return NULL;
    size_t length = strlen(name) - strlen(suffix);
    return text_equal(name + length, suffix) ? arena_strndup(d->arena, name, length) : NULL;
}

const char *before_ordinal(struct detection *d, const char *name)
{
    const char *hyphen = ordinal_of(name) == UNKNOWN ? NULL : strrchr(name, '-');
    return hyphen ? before_suffix(d, name, hyphen) : NULL;
}

long ordinal_of(const char *name)
{
    if (!name)
        return UNKNOWN;
    const char *hyphen = strrchr(name, '-');
    uint64_t ordinal;
    return text_to_uint(hyphen ? hyphen + 1 : name, INT32_MAX, &ordinal) ? (long)ordinal : UNKNOWN;
}
