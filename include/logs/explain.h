/* The diagnosis of files that already exist: logs, reports and snapshots. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct explain_request {
    const char *const *paths; /* "-" is standard input */
    size_t path_count;
    long exit_code; /* of the command that wrote the logs; negative if it is not known */
    bool as_json;
};

/* Adds each diagnosis that the files hold, and then one of all the logs together. */
bool explain_files(struct buf *out, const struct explain_request *request, struct error *err);
