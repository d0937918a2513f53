#include "routes/routes.h"

#include "handler.h"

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
    return (struct route_table){routes, count};
}
