/* Files that are built into the binary. */
#include "base/text.h"
#include "internal.h"

/* Defines NAME[] and NAME_end[] around the file's bytes. The Makefile lists these files too. */
#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n" #name                       \
            "_end:\n.popsection");                                                                 \
    extern const char(name)[] __attribute__((visibility("hidden"))),                               \
        name##_end[] __attribute__((visibility("hidden")))

#define TYPE_html "text/html; charset=utf-8"
#define TYPE_css "text/css; charset=utf-8"
#define TYPE_js "text/javascript; charset=utf-8"
#define TYPE_svg "image/svg+xml"

/* clang-format off */
#define PAGE_FILES(X) \
    X(index, html) X(icon, svg) X(base, css) X(layout, css) X(marks, css) \
    X(access, js) X(api, js) X(dom, js) X(feeds, js) X(format, js) X(header, js) X(identity, js) \
    X(main, js) X(plot, js) X(ranks, js) X(roster, js) X(run, js) X(runs, js) X(slash, js) \
    X(state, js) X(timeline, js) X(welcome, js) X(widgets, js) X(workers, js)
/* clang-format on */

/* The page runs its own files only, talks to this sidecar only, and can make no markup of text. */
#define PAGE_POLICY                                                                                \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'"

#define EMBED_PAGE_FILE(stem, kind) EMBED(page_##stem##_##kind, "src/page/" #stem "." #kind);
#define DESCRIBE_PAGE_FILE(stem, kind)                                                             \
    {#stem "." #kind, TYPE_##kind, page_##stem##_##kind, page_##stem##_##kind##_end},

EMBED(openapi, "api/openapi.json");
PAGE_FILES(EMBED_PAGE_FILE)

static const struct page_file {
    const char *name, *type, *start, *end;
} page_files[] = {PAGE_FILES(DESCRIBE_PAGE_FILE)};

bool get_openapi(struct http_request *request, UNUSED struct error *err)
{
    return http_reply_static(request, TYPE_JSON, openapi, (size_t)(openapi_end - openapi));
}

bool get_page(struct http_request *request, struct error *err)
{
    const struct target *target = &request->target;
    /* slash.js says why a file can be named in the query. */
    const char *name = target->segment_count ? target->segments[1] : http_query(request, "file");
    name = name ? name : "index.html";
    for (const struct page_file *file = page_files; file < page_files + COUNT_OF(page_files);
         file++) {
        if (!text_equal(file->name, name))
            continue;
        http_reply_static(request, file->type, file->start, (size_t)(file->end - file->start));
        http_add_header(request, "Content-Security-Policy", PAGE_POLICY);
        http_add_header(request, "Cache-Control", "no-cache");
        return true;
    }
    return fail(err, ERR_NOT_FOUND, "the page has no file named \"%.100s\"", name);
}
