/* One whole log, turned into evidence. */
#pragma once

#include "base/buf.h"
#include "evidence/logs/reader.h"

/* It starts with a new reader and an empty tail. */
struct log_file {
    struct log_reader *reader;
    struct buf tail;
};

void log_file_feed(struct log_file *file, const struct buf *piece);

/* Frees the file. */
Evidence *log_file_finish(struct log_file *file, const char *name, struct arena *arena);

/*
 * Gives each task that a failed log tells apart its own evidence, and returns how many pieces that
 * makes. `pieces` needs room for one more than the log has findings.
 */
size_t log_file_split_by_task(Evidence *log, Evidence **pieces, struct arena *arena);

/* Where there is a log for each rank, says which rank's each is. */
void log_files_assign_ranks(Evidence *const *logs, size_t count);
