/* One whole log, turned into evidence. */
#pragma once

#include "base/buf.h"
#include "evidence/logs/reader.h"

struct log_file {
    struct log_reader *reader;
    struct buf tail;
};

struct log_file log_file_start(bool is_known_to_fail);
void log_file_feed(struct log_file *file, const struct buf *piece);

/* Frees the file. */
Evidence *log_file_finish(struct log_file *file, const char *name, struct arena *arena);

/* The logs are of one job, and may be changed. */
Diagnosis *log_files_diagnose(Evidence *const *logs, size_t count, struct arena *arena);
