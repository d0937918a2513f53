/* Guards that keep a write's answer back until the disk has the write. */
#pragma once

#include "handler.h"

/* For a write to the store. If the disk refuses it, that is the answer, and nothing has changed. */
bool once_stored(struct http_request *request, struct error *err);

/*
 * For a report that the roster takes at once, whatever the disk does. The answer waits only a
 * moment, and then says in a header that the report is not stored yet.
 */
bool stored_if_possible(struct http_request *request, struct error *err);

/* Whether a write must wait for an import, a load, or a backlog of other writes. */
bool store_is_busy(struct http_request *request);
bool hold_for_store(struct http_request *request, struct error *err);
