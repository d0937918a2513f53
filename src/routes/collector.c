/* /v1/nodes, /v1/namespaces and /v1/goodput: the runs that are stored here, counted up. */
#include "base/clock.h"
#include "base/json_out.h"
#include "collector/losses.h"
#include "run_request.h"

enum { DEFAULT_ROWS = 1000 };

/* Some of the time that a live run loses passes with no change to the store. */
#define LOSS_STEP (10 * SECOND)

static uint64_t tally_version(struct http_request *request)
{
    const struct store *store = context_of(request)->store;
    uint64_t version =
        store->changed[PART_DIAGNOSIS] + store->changed[PART_ATTEMPT] + store->terms_changed + 1;
    return store_version(request) ? version_in_window(request, version) : 0;
}

static uint64_t losses_version(struct http_request *request)
{
    return tally_version(request) ? tally_version(request) + clock_wall() / LOSS_STEP : 0;
}

static bool read_scope(struct http_request *request, struct tally_scope *scope, size_t *limit,
                       struct error *err)
{
    *scope = (struct tally_scope){context_of(request)->store, request->team};
    *limit = DEFAULT_ROWS;
    return whole_store(request, err) && requested_limit(request, limit, err) &&
           requested_since(request, &scope->since_ns, err);
}

static void add_node(struct buf *out, const struct node_tally *node, struct arena *arena)
{
    json_out_open(out, '{');
    json_put_text(out, "node", node->node);
    json_put_uint(out, "jobs_blamed", node->jobs_blamed);
    json_put_uint(out, "jobs_run", node->jobs_run);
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
    struct tally_scope scope;
    size_t limit, count;
    if (!read_scope(request, &scope, &limit, err))
        return false;
    const struct node_tally *nodes = tally_nodes(scope, &request->arena, &count);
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
    json_put_uint(out, "stalled", row->stalled);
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
    struct tally_scope scope;
    size_t limit, count;
    if (!read_scope(request, &scope, &limit, err))
        return false;
    const struct namespace_tally *rows = tally_namespaces(scope, &request->arena, &count);
    struct buf out = {0};
    json_out_open(&out, '{');
    json_put_bool(&out, "is_collector",
                  request->team || context_of(request)->has_push_token ||
                      tally_has_pushed_runs(rows, count));
    json_put_text(&out, "team", request->team);
    json_put_open(&out, "namespaces", '[');
    for (size_t i = 0; i < count && i < limit; i++)
        add_namespace(&out, &rows[i]);
    buf_puts(&out, "]}");
    return http_reply(request, 200, TYPE_JSON, &out);
}

static bool read_grouping(const struct http_request *request, enum loss_grouping *by,
                          struct error *err)
{
    const char *name = http_query(request, "by");
    for (*by = 0;
         name && *name && *by < LOSS_GROUPINGS && !text_equal(name, loss_grouping_names[*by]);)
        ++*by;
    return *by < LOSS_GROUPINGS ||
           fail(err, ERR_MALFORMED, "by: expected namespace, kind or node, got \"%.40s\"", name);
}

static bool get_losses(struct http_request *request, struct error *err)
{
    if (runs_are_late(request))
        return hold_for_runs(request, err);
    struct tally_scope scope;
    enum loss_grouping by;
    size_t limit, count;
    if (!read_scope(request, &scope, &limit, err) || !read_grouping(request, &by, err))
        return false;
    const struct loss_tally *rows = tally_losses(scope, by, clock_wall(), &request->arena, &count);
    struct buf out = {0};
    json_out_open(&out, '{');
    json_put_text(&out, "by", loss_grouping_names[by]);
    json_put_open(&out, "groups", '[');
    for (size_t i = 0; i < count && i < limit; i++) {
        json_out_open(&out, '{');
        json_put_text(&out, "key", *rows[i].key ? rows[i].key : NULL);
        json_put_uint(&out, "runs", rows[i].runs);
        json_put_double_if(&out, "lost_seconds", true, rows[i].seconds);
        json_put_double_if(&out, "gpu_hours_lost", true, rows[i].gpu_hours);
        buf_putc(&out, '}');
    }
    buf_puts(&out, "]}");
    return http_reply(request, 200, TYPE_JSON, &out);
}

static const struct route routes[] = {
    READ("/v1/nodes", PUBLIC, "since limit wait", get_nodes, tally_version),
    READ("/v1/namespaces", PUBLIC, "limit wait", get_namespaces, tally_version),
    READ("/v1/goodput", PUBLIC, "by since limit wait", get_losses, losses_version),
};

const struct route_table fleet_routes = {routes, COUNT_OF(routes)};
