/* api/openapi.json and the route table must describe the same routes. */
#include "unit.h"

#include <ctype.h>
#include <jansson.h>

#include "routes/routes.h"

static json_t *load_document(void)
{
    json_t *document = json_load_file("api/openapi.json", JSON_REJECT_DUPLICATES, NULL);
    assert_non_null(document);
    return document;
}

static json_t *operation_of(json_t *document, const struct route *route)
{
    AUTO_BUF struct buf path = {0};
    AUTO_BUF struct buf method = {0};
    const char *dots = strstr(route->pattern, "...");
    buf_printf(&path, "%.*s%s", dots ? (int)(dots - route->pattern) : 100, route->pattern,
               dots ? "}" : "");
    for (const char *c = route->method; *c; c++)
        buf_putc(&method, (char)tolower(*c));
    json_t *operation = json_object_get(
        json_object_get(json_object_get(document, "paths"), buf_text(&path)), buf_text(&method));
    if (!operation)
        assert_string_equal("not described", route->pattern);
    return operation;
}

static void add_parameter_names(struct buf *names, json_t *document, json_t *operation,
                                const char *wanted_place)
{
    json_t *shared = json_object_get(json_object_get(document, "components"), "parameters");
    size_t index;
    json_t *reference;
    json_array_foreach (json_object_get(operation, "parameters"), index, reference) {
        const char *name, *place;
        const char *key = strrchr(json_string_value(json_object_get(reference, "$ref")), '/') + 1;
        assert_int_equal(
            json_unpack(json_object_get(shared, key), "{s:s,s:s}", "name", &name, "in", &place), 0);
        if (strcmp(place, wanted_place) == 0)
            buf_printf(names, "%s%s", names->size ? " " : "", name);
    }
}

TEST(every_route_is_described_with_its_access_and_parameters)
{
    static const char *const levels[] = {[ACCESS_PRIVATE] = "private",
                                         [ACCESS_PUBLIC] = "public",
                                         [ACCESS_OPEN] = "open",
                                         [ACCESS_PUSH] = "push"};
    json_auto_t *document = load_document();
    for (size_t i = 0; i < routes_all().count; i++) {
        const struct route *route = &routes_all().routes[i];
        json_t *operation = operation_of(document, route);
        assert_string_equal(json_string_value(json_object_get(operation, "x-access")),
                            levels[route->level]);
        AUTO_BUF struct buf names = {0};
        add_parameter_names(&names, document, operation, "query");
        assert_string_equal(buf_text(&names), route->query ? route->query : "");
        AUTO_BUF struct buf headers = {0};
        add_parameter_names(&headers, document, operation, "header");
        assert_string_equal(buf_text(&headers), route->version ? "If-None-Match" : "");
    }
}

TEST(nothing_else_is_described)
{
    json_auto_t *document = load_document();
    size_t operations = 0;
    const char *path;
    json_t *methods;
    json_object_foreach (json_object_get(document, "paths"), path, methods)
        operations += json_object_size(methods);
    assert_int_equal(operations, routes_all().count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_route_is_described_with_its_access_and_parameters),
        cmocka_unit_test(nothing_else_is_described),
    };
    return cmocka_run_group_tests_name("openapi", tests, NULL, NULL);
}
