/* http://HOST[:PORT][/PATH], the same with https, or HOST[:PORT] for a rollcall's own port. */
#pragma once

#include "base/endpoint.h"

struct url {
    struct endpoint at;
    bool is_https;
    const char *path; /* within the text, and perhaps empty */
};

/* The error does not quote the text, which may be a secret. */
bool url_parse(const char *text, struct url *url, struct error *err);
