/* /v1/nodes and /v1/namespaces: the runs that are stored here, counted up. */
#include "base/json_out.h"
#include "collector/tally.h"
#include "run_request.h"

enum { DEFAULT_ROWS = 1000 };

static uint64_t nodes_version(struct http_request *request)
{
    return store_version(request) ? context_of(request)->store->changed[PART_DIAGNOSIS] + 1 : 0;
}

static uint64_t namespaces_version(struct http_request *request)
{
    return store_version(request) ? context_of(request)->store->terms_changed + 1 : 0;
}

static void add_node(struct buf *out, const struct node_tally *node, struct arena *arena)
{
    json_out_open(out, '{');
    json_put_text(out, "node", node->node);
    json_put_uint(out, "jobs_blamed", node->jobs_blamed);
    json_put_open(out, "kinds", '[');
    for (int kind = 0; node->kinds >> kind; kind++)
        if (node->kinds >> kind & 1)
            json_out_text(out, enum_word(OUR_TYPE(kind), kind, arena));
    buf_putc(out, ']');
    json_put_uint(out, "last_ns", node->last_ns);
    buf_putc(out, '}');
}

static bool get_nodes(struct http_request *request, struct error *err)
{
    if (runs_are_late(request))
        return hold_for_runs(request, err);
    size_t limit = DEFAULT_ROWS, count;
    if (!whole_store(request, err) || !requested_limit(request, &limit, err))
        return false;
    const struct node_tally *nodes =
        tally_nodes(context_of(request)->store, 0, &request->arena, &count);
    struct buf out = {0};
    json_out_open(&out, '{');
    json_put_open(&out, "nodes", '[');
    for (size_t i = 0; i < count && i < limit; i++)
        add_node(&out, &nodes[i], &request->arena);
    buf_puts(&out, "]}");
    return http_reply(request, 200, TYPE_JSON, &out);
}

static void add_namespace(struct buf *out, const struct namespace_tally *row)
{
    json_out_open(out, '{');
    json_put_text(out, "namespace", *row->namespace ? row->namespace : NULL);
    json_put_uint(out, "runs", row->runs);
    json_put_open(out, "statuses", '{');
    for (int status = 1; status < RUN_STATUSES; status++)
        if (row->runs_in_status[status])
            json_put_uint(out, status_name(PART_RUN, status), row->runs_in_status[status]);
    buf_puts(out, "}}");
}

static bool get_namespaces(struct http_request *request, struct error *err)
{
    if (runs_are_late(request))
        return hold_for_runs(request, err);
    const struct route_context *context = context_of(request);
    size_t limit = DEFAULT_ROWS, count;
    if (!whole_store(request, err) || !requested_limit(request, &limit, err))
        return false;
    const struct namespace_tally *rows = tally_namespaces(context->store, &request->arena, &count);
    struct buf out = {0};
    json_out_open(&out, '{');
    json_put_bool(&out, "is_collector",
                  context->has_push_token || tally_has_pushed_runs(rows, count));
    json_put_open(&out, "namespaces", '[');
    for (size_t i = 0; i < count && i < limit; i++)
        add_namespace(&out, &rows[i]);
    buf_puts(&out, "]}");
    return http_reply(request, 200, TYPE_JSON, &out);
}

static const struct route routes[] = {
    READ("/v1/nodes", PUBLIC, "limit wait", get_nodes, nodes_version),
    READ("/v1/namespaces", PUBLIC, "limit wait", get_namespaces, namespaces_version),
};

const struct route_table fleet_routes = {routes, COUNT_OF(routes)};
