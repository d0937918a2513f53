/* The messages between rollcalls, in the bodies of requests and answers. */
#pragma once

#include "io/http/request.h"
#include "io/net/client.h"
#include "roster/protocol.h"

/* It is protobuf if its Content-Type says so, and otherwise JSON, as a person would send it. */
void *protocol_read_body(const MessageType *type, const struct http_request *request,
                         struct arena *arena, struct error *err);

/* NULL unless the answer is a 200 that holds such a message. */
void *protocol_unpack(const MessageType *type, const struct client_answer *answer,
                      struct arena *arena);
