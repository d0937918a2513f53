#include "page/files.h"

#include "base/embed.h"
#include "base/text.h"

#define TYPE_html "text/html; charset=utf-8"
#define TYPE_css "text/css; charset=utf-8"
#define TYPE_js "text/javascript; charset=utf-8"
#define TYPE_svg "image/svg+xml"

/* clang-format off */
#define PAGE_FILES(X) \
    X(index, html) X(alarm, svg) X(caution, svg) X(icon, svg) \
    X(base, css) X(diagnosis, css) X(layout, css) X(lists, css) X(marks, css) X(ranks, css) \
    X(run, css) \
    X(access, js) X(address, js) X(api, js) X(attempts, js) X(copy, js) X(diagnosis, js) \
    X(dom, js) X(goodput, js) \
    X(feeds, js) X(filters, js) X(fleet, js) X(format, js) X(groups, js) X(header, js) \
    X(identity, js) X(main, js) X(plot, js) X(query, js) X(ranks, js) X(roster, js) X(run, js) \
    X(runs, js) X(settings, js) X(slash, js) X(state, js) X(tab, js) X(timeline, js) \
    X(welcome, js) X(widgets, js) X(workers, js)
/* clang-format on */

#define EMBED_PAGE_FILE(stem, kind) EMBED(page_##stem##_##kind, "src/page/" #stem "." #kind);
#define DESCRIBE_PAGE_FILE(stem, kind)                                                             \
    {#stem "." #kind, TYPE_##kind, page_##stem##_##kind, page_##stem##_##kind##_end},

PAGE_FILES(EMBED_PAGE_FILE)

static const struct page_file files[] = {PAGE_FILES(DESCRIBE_PAGE_FILE)};

const struct page_file *page_file_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (text_equal(files[i].name, name))
            return &files[i];
    return NULL;
}
