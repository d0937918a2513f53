/*
 * Reads a training job's output, and finds what it says about how each process failed.
 *
 * `rollcall run` feeds it a command's streams as they come, and `rollcall explain` whole files. It
 * does no I/O, takes any bytes in pieces of any size, and keeps a bounded amount however much it is
 * fed. How the input is cut into pieces makes no difference to what it finds.
 */
#pragma once

#include "diagnosis/messages.h"

/* Lines are put together separately for each stream. A file is stream 0. */
enum { LOG_STREAMS = 2 };

struct step_tracker;
struct log_reader;

struct log_reader *log_reader_new(void);
void log_reader_free(struct log_reader *reader);

/* `now` dates what these bytes lead to, and is 0 if that is not known. */
void log_reader_feed(struct log_reader *reader, int stream, const char *bytes, size_t size,
                     uint64_t now);

/* The stream has ended, or some of it was missed, so its unfinished line is read as it is. */
void log_reader_break(struct log_reader *reader, int stream, uint64_t now);

/* From now on `tracker` is given each line too. Without one, no time is spent on steps. */
void log_reader_follow_steps(struct log_reader *reader, struct step_tracker *tracker);

/* Shows the tracker each unfinished line, since a bar's line ends only when it is drawn again. */
void log_reader_peek_at_steps(const struct log_reader *reader);

/* Goes up whenever log_reader_findings() may give something new. */
uint64_t log_reader_revision(const struct log_reader *reader);

/*
 * For each process that the output tells apart, the finding that best says what happened to it,
 * with any launcher's word on it merged in. They are copies, in `arena`, in the order of their
 * positions.
 */
Finding **log_reader_findings(const struct log_reader *reader, struct arena *arena, size_t *count);

/* The kind of an exception, from its type and its message. */
Kind log_kind_of_exception(const char *text);
