/*
 * --report: the diagnosis as a file, replaced at each change, off the event loop. A stream gets it
 * when it is final, or else at the end.
 */
#pragma once

#include <event2/event.h>

#include "diagnosis/messages.h"

struct report;

/* NULL if `path` is NULL. The functions below take NULL too. */
struct report *report_new(struct event_base *loop, const char *path);

/*
 * Every member may have been given the same path. So this writes only a verdict that `member` made,
 * and unless that is the chief, only one that names a cause.
 */
void report_offer(struct report *report, const Diagnosis *diagnosis, size_t member);

/* Waits a moment for the last report to be written. */
void report_free(struct report *report);
