/* The status page. */
#include "handler.h"
#include "page/files.h"

/* The page runs its own files only, talks to this sidecar only, and can make no markup of text. */
#define PAGE_POLICY                                                                                \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'"

static bool get_page(struct http_request *request, struct error *err)
{
    const struct target *target = &request->target;
    /* slash.js says why a file can be named in the query. */
    const char *name = target->segment_count ? target->segments[1] : http_query(request, "file");
    const struct page_file *file = page_file_named(name ? name : "index.html");
    if (!file)
        return fail(err, ERR_NOT_FOUND, "the page has no file named \"%.100s\"", name);
    http_reply_static(request, file->type, file->start, (size_t)(file->end - file->start));
    http_add_header(request, "Content-Security-Policy", PAGE_POLICY);
    http_add_header(request, "Cache-Control", "no-cache");
    return true;
}

static const struct route routes[] = {
    READ("/", OPEN, NULL, get_page, fixed_version),
    READ("/page/{file}", OPEN, NULL, get_page, fixed_version),
};

const struct route_table page_routes = {routes, COUNT_OF(routes)};
