/* An HTTP/1.1 answer that came over TLS, where libevent 2.1's client cannot go. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

struct parsed_answer {
    int status;    /* 0 until the head is whole */
    bool is_whole; /* by its own framing; without any, it ends with the connection */
    bool is_framed;
    struct buf body, etag;
};

/* The caller frees the two buffers. */
struct parsed_answer answer_parse(const char *bytes, size_t size);
