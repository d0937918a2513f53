#include "routes/routes.h"

#include "handler.h"

/* Whatever is under /v1/runs/{id} finds its run through requested_run(), which keeps to the team.
 */
static bool serves_teams(const struct route *route)
{
    static const char *const paths[] = {"/v1/runs", "/v1/nodes", "/v1/namespaces", "/v1/goodput"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (text_after(route->pattern, paths[i]) && text_equal(route->method, "GET"))
            return true;
    return route->level == ACCESS_PUSH;
}

struct route_table routes_all(void)
{
    static const struct route_table *const tables[] = {
        &probe_routes,    &task_routes,      &workload_routes, &address_routes,
        &roster_routes,   &diagnosis_routes, &run_routes,      &attempt_routes,
        &progress_routes, &export_routes,    &import_routes,   &push_routes,
        &fleet_routes,    &metric_routes,    &openapi_routes,  &page_routes};
    static struct route *routes;
    static size_t count;
    if (routes)
        return (struct route_table){routes, count};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        routes = xreallocarray(routes, count + tables[i]->count, sizeof *routes);
        memcpy(routes + count, tables[i]->routes, tables[i]->count * sizeof *routes);
        count += tables[i]->count;
    }
    for (size_t i = 0; i < count; i++)
        routes[i].serves_teams = serves_teams(&routes[i]);
    return (struct route_table){routes, count};
}
