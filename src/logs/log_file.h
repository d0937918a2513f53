/* One log file, read to its end and turned into evidence. */
#pragma once

#include "base/buf.h"
#include "diagnosis/messages.h"

/* Adds one more piece of the file to `piece`, and nothing at its end. */
bool log_file_read_piece(int fd, const char *path, struct buf *piece, struct error *err);

/* `piece` holds what has been read so far. NULL if the file cannot be read, or is no text. */
Evidence *log_file_read(int fd, const char *path, struct buf *piece, struct arena *arena,
                        struct error *err);

/*
 * Gives each task that a failed log tells apart its own evidence, and returns how many pieces that
 * makes. `pieces` needs room for one more than the log has findings.
 */
size_t log_file_split_by_task(Evidence *log, Evidence **pieces, struct arena *arena);

/* Where there is a log for each rank, says which rank's each is. */
void log_files_assign_ranks(Evidence *const *logs, size_t count);
