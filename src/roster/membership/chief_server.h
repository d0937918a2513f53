/* The chief's I/O: it turns requests, closed connections and a timer into roster/chief.h's events.
 */
#pragma once

#include "internal.h"
#include "roster/chief.h"

struct chief_server *chief_server_open(struct membership *membership);
void chief_server_close(struct chief_server *server);

struct chief *chief_server_chief(struct chief_server *server);

/* Applies our own workload's state. Fails only if its progress could not be stored. */
bool chief_server_check_self_in(struct chief_server *server, struct error *err);

bool chief_server_serve(struct chief_server *server, struct http_request *request,
                        struct error *err);

/* Whether it keeps a run for the job. */
bool chief_server_keeps_run(const struct chief_server *server);

/* Has the run say how things ended. */
void chief_server_conclude(struct chief_server *server);

/* See membership_note_direct_progress(). */
bool chief_server_note_direct_progress(struct chief_server *server, struct error *err);

/* A caller that has no proof says that it is this rank, and will start without us. */
void chief_server_note_stranger(struct chief_server *server, size_t rank);
