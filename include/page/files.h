/* The status page's files, which are built into the binary. */
#pragma once

struct page_file {
    const char *name, *type, *start, *end;
};

/* NULL if there is none. */
const struct page_file *page_file_named(const char *name);
