/* What is news, and the JSON that tells of it. */
#pragma once

#include "notify/notifier.h"

enum event_kind { EVENT_NONE, EVENT_UNNAMED_STALL, EVENT_STALL, EVENT_FAILURE, EVENT_RECOVERY };

enum event_kind event_of(const struct told *told, const Diagnosis *diagnosis);

/* An object, without its closing brace, whose last member is `text`, without its closing quote. */
void message_write(struct buf *out, enum event_kind event, const struct job_news *news,
                   const char *page);

/* Closes it, and says in it how many others were left out. */
void message_close(struct buf *out, size_t left_out);
