#include "task/address/address.h"

#include <inttypes.h>
#include <strings.h>

#include "base/text.h"
#include "names.h"

enum {
    CELL_PORT = 8000,
    OBJECT_STORE_PORT = 50051,
    RUN_UUID_LENGTH = 16,
    DEFAULT_CELL_INDEX_DIGITS = 5,
    MAX_CELL_INDEX_DIGITS = 9,
    MAX_TRAINERS = 1024,
};

/* The inputs, checked and with their defaults. */
struct run {
    struct arena arena;
    const char *id, *namespace, *cluster_domain;
    const char *store_protocol, *store_segment_size, *store_buffer_size;
    uint64_t cells; /* 0 if not given */
    uint64_t cell_index_digits;
    json_t *trainers; /* id to instance or null, in order */
};

#define AUTO_RUN __attribute__((cleanup(run_free)))

static void run_free(struct run *run)
{
    json_decref(run->trainers);
    arena_free(&run->arena);
}

/* Leaves `number` as it is if there is no text. */
static bool read_number(const char *text, uint64_t min, uint64_t max, uint64_t *number,
                        struct error *err)
{
    return !text || (text_to_uint(text, max, number) && *number >= min) ||
           fail(err, ERR_MALFORMED,
                "expected a whole number from %" PRIu64 " to %" PRIu64 ", got \"%.100s\"", min, max,
                text);
}

static bool add_trainer(struct run *run, char *instance, struct error *err)
{
    const char *id = strsep(&instance, ":");
    if (!name_check_label(id, MAX_LABEL_LENGTH, err))
        return false;
    if (instance && !name_check_instance(instance, run->id, err))
        return fail_within(err, "the instance of %s: ", id);
    if (json_object_get(run->trainers, id))
        return fail(err, ERR_MALFORMED, "\"%s\" is given twice; expected unique ids", id);
    if (json_object_size(run->trainers) == MAX_TRAINERS)
        return fail(err, ERR_MALFORMED, "expected at most %d trainers", MAX_TRAINERS);
    json_object_set_new(run->trainers, id, instance ? json_string(instance) : json_null());
    return true;
}

static bool read_trainers(const struct address_inputs *inputs, struct run *run, struct error *err)
{
    run->trainers = must(json_object());
    for (size_t i = 0; i < inputs->trainer_count; i++)
        for (char *rest = arena_strdup(&run->arena, inputs->trainers[i]); rest;)
            if (!add_trainer(run, text_trim(strsep(&rest, ",")), err))
                return false;
    if (!inputs->trainer_count)
        json_object_set_new(run->trainers, "actor", json_null());
    return true;
}

static bool check_size(const char *text, struct error *err)
{
    static const char *const units[] = {"", "kb", "mb", "gb", "tb"};
    size_t digits = strspn(text, "0123456789");
    for (size_t i = 0; digits && i < COUNT_OF(units); i++)
        if (strcasecmp(text + digits, units[i]) == 0)
            return true;
    return fail(err, ERR_MALFORMED,
                "expected a whole number of bytes, kb, mb, gb or tb, such as 2gb, got \"%.100s\"",
                text);
}

/* Mooncake's builds differ in their protocols, so any word that needs no quoting will do. */
static bool read_object_store(const struct address_inputs *inputs, struct run *run,
                              struct error *err)
{
    const char *protocol = inputs->store_protocol ? inputs->store_protocol : "tcp";
    run->store_protocol = protocol;
    run->store_segment_size = inputs->store_segment_size ? inputs->store_segment_size : "2gb";
    run->store_buffer_size = inputs->store_buffer_size ? inputs->store_buffer_size : "2gb";
    if (!*protocol || protocol[strspn(protocol, "abcdefghijklmnopqrstuvwxyz0123456789_")])
        return fail(err, ERR_MALFORMED,
                    "--object-store-protocol: expected a lower-case word such as tcp or rdma, "
                    "got \"%.100s\"",
                    protocol);
    if (!check_size(run->store_segment_size, err))
        return fail_within(err, "--object-store-segment-size: ");
    return check_size(run->store_buffer_size, err) ||
           fail_within(err, "--object-store-buffer-size: ");
}

static bool read_run(const struct address_inputs *inputs, struct run *run, struct error *err)
{
    run->id = inputs->run_id;
    run->namespace = inputs->namespace;
    run->cluster_domain = inputs->cluster_domain ? inputs->cluster_domain : "cluster.local";
    run->cell_index_digits = DEFAULT_CELL_INDEX_DIGITS;
    const char *uuid = inputs->run_uuid;

    if (run->id && !name_check_label(run->id, MAX_RUN_ID_LENGTH, err))
        return fail_within(err, "run_id (--run-id): ");
    if (uuid && (strspn(uuid, "0123456789abcdef") != RUN_UUID_LENGTH || uuid[RUN_UUID_LENGTH]))
        return fail(err, ERR_MALFORMED,
                    "run_uuid (--run-uuid): expected %d lower-case hex digits, got \"%.100s\"",
                    RUN_UUID_LENGTH, uuid);
    if (run->namespace && !name_check_label(run->namespace, MAX_LABEL_LENGTH, err))
        return fail_within(err, "namespace (--namespace): ");
    if (!name_check_domain(run->cluster_domain, err))
        return fail_within(err, "cluster_domain (--cluster-domain): ");
    if (!read_number(inputs->cells, 1, INT32_MAX, &run->cells, err))
        return fail_within(err, "cells (--cells): ");
    if (!read_number(inputs->cell_index_digits, 1, MAX_CELL_INDEX_DIGITS, &run->cell_index_digits,
                     err))
        return fail_within(err, "cell_index_digits (--cell-index-digits): ");
    if (!read_object_store(inputs, run, err))
        return false;
    return read_trainers(inputs, run, err) || fail_within(err, "trainer (--trainer): ");
}

static bool read_whole_run(const struct address_inputs *inputs, struct run *run, struct error *err)
{
    if (!read_run(inputs, run, err))
        return false;
    if (!inputs->run_id)
        return fail(err, ERR_MALFORMED,
                    "run_id is required: give it in the query, --run-id or MILES_K8S_RELEASE");
    if (!inputs->run_uuid)
        return fail(err, ERR_MALFORMED, "run_uuid is required: give it in the query or --run-uuid");
    return inputs->namespace || fail(err, ERR_MALFORMED,
                                     "namespace is required: give it in the query, --namespace, "
                                     "MILES_K8S_NAMESPACE or POD_NAMESPACE");
}

bool address_check(const struct address_inputs *inputs, struct error *err)
{
    AUTO_RUN struct run run = {0};
    return read_run(inputs, &run, err);
}

static const char *release_name(struct run *run, const char *component, const char *instance)
{
    return name_of_release(&run->arena, run->id, component, instance);
}

/* The address of one cell, or of the pool's Service if `cell` is NULL. */
static const char *pool_address(struct run *run, const char *release, const char *pool,
                                const char *cell, uint64_t port)
{
    const char *name = name_of_pool(&run->arena, release, pool, run->cell_index_digits);
    const char *service = arena_printf(&run->arena, "%s.%s.svc.%s:%" PRIu64, name, run->namespace,
                                       run->cluster_domain, port);
    return cell ? arena_printf(&run->arena, "%s-%s.%s", name, cell, service) : service;
}

static json_t *trainer_controllers(struct run *run)
{
    json_t *controllers = must(json_object());
    const char *id;
    json_t *instance;
    json_object_foreach (run->trainers, id, instance) {
        const char *release = release_name(run, "trainer", json_string_value(instance));
        const char *pool = arena_printf(&run->arena, "trainer-controller-%s", id);
        json_object_set_new(controllers, id,
                            json_string(pool_address(run, release, pool, "0", CELL_PORT)));
    }
    return controllers;
}

/* Every name was checked, so none needs quoting in a shell or in JSON. */
static json_t *flags(struct run *run, json_t *controllers, const char *inference_controller,
                     const char *object_store)
{
    AUTO_BUF struct buf addresses = {0};
    const char *id;
    json_t *address;
    json_object_foreach (controllers, id, address)
        buf_printf(&addresses, "%s=%s ", id, json_string_value(address));

    struct arena *arena = &run->arena;
    const char *trainers =
        arena_printf(arena, "--trainer-controller-addrs %s", buf_text(&addresses));
    const char *inference =
        arena_printf(arena, "--inference-controller-addr %s ", inference_controller);
    const char *store = arena_printf(
        arena,
        "--object-store-backend mooncake --mooncake-store-init-kwargs "
        "'{\"protocol\": \"%s\", \"master_server_address\": \"%s\", "
        "\"global_segment_size\": \"%s\", \"local_buffer_size\": \"%s\"}' ",
        run->store_protocol, object_store, run->store_segment_size, run->store_buffer_size);
    const char *cells =
        run->cells ? arena_printf(arena, "--init-expected-num-cells %" PRIu64 " ", run->cells)
                   : NULL;
    return json_pack("{ss ss ss ss? ss++ ss ss+}", "trainer_controller_addrs", trainers,
                     "inference_controller_addr", inference, "shared_object_store", store,
                     "init_expected_num_cells", cells, "primary", store, trainers,
                     cells ? cells : "", "trainer", store, "inference", store, inference);
}

json_t *address_book(const struct address_inputs *inputs, struct error *err)
{
    AUTO_RUN struct run run = {0};
    if (!read_whole_run(inputs, &run, err))
        return NULL;

    const char *primary = release_name(&run, "primary", NULL);
    const char *inference = pool_address(&run, primary, "inference-controller", "0", CELL_PORT);
    const char *store = pool_address(&run, primary, "mooncake-master", NULL, OBJECT_STORE_PORT);
    json_t *controllers = trainer_controllers(&run);
    json_t *releases = json_pack(
        "{ss ss ss ss}", "primary", primary, "trainer", release_name(&run, "trainer", NULL),
        "inference", release_name(&run, "inference", NULL), "all", release_name(&run, "all", NULL));
    return must(json_pack("{ss ss ss so so ss ss so}", "run_id", run.id, "run_uuid",
                          inputs->run_uuid, "namespace", run.namespace, "releases", releases,
                          "trainer_controllers", controllers, "inference_controller", inference,
                          "object_store", store, "args",
                          flags(&run, controllers, inference, store)));
}

static bool check_release(const struct run *run, const struct address_lookup *lookup,
                          struct error *err)
{
    if (!lookup->component)
        return fail(err, ERR_MALFORMED,
                    "component is required: all, primary, trainer or inference");
    if (!name_check_component(lookup->component, err))
        return fail_within(err, "component: ");
    if (!lookup->instance)
        return true;
    if (!text_equal(lookup->component, "trainer") && !text_equal(lookup->component, "inference"))
        return fail(err, ERR_MALFORMED, "instance: only trainer and inference take one, not %s",
                    lookup->component);
    return name_check_instance(lookup->instance, run->id, err) || fail_within(err, "instance: ");
}

char *address_release(const struct address_inputs *inputs, const struct address_lookup *lookup,
                      struct error *err)
{
    AUTO_RUN struct run run = {0};
    if (!read_whole_run(inputs, &run, err) || !check_release(&run, lookup, err))
        return NULL;
    return xstrdup(release_name(&run, lookup->component, lookup->instance));
}

static bool read_pool(const struct run *run, const struct address_lookup *lookup, uint64_t *cell,
                      uint64_t *port, struct error *err)
{
    uint64_t cell_limit = 1;
    for (uint64_t i = 0; i < run->cell_index_digits; i++)
        cell_limit *= 10;

    if (!lookup->name)
        return fail(err, ERR_MALFORMED, "name is required: a pool such as inference-controller");
    if (!name_check_label(lookup->name, SIZE_MAX, err))
        return fail_within(err, "name: ");
    if (!read_number(lookup->cell, 0, cell_limit - 1, cell, err))
        return fail_within(err, "cell: ");
    return read_number(lookup->port, 1, UINT16_MAX, port, err) || fail_within(err, "port: ");
}

char *address_pool(const struct address_inputs *inputs, const struct address_lookup *lookup,
                   struct error *err)
{
    AUTO_RUN struct run run = {0};
    uint64_t cell = 0, port = CELL_PORT;
    if (!read_whole_run(inputs, &run, err) || !read_pool(&run, lookup, &cell, &port, err) ||
        !check_release(&run, lookup, err))
        return NULL;
    const char *release = release_name(&run, lookup->component, lookup->instance);
    const char *digits = lookup->cell ? arena_printf(&run.arena, "%" PRIu64, cell) : NULL;
    return xstrdup(pool_address(&run, release, lookup->name, digits, port));
}
