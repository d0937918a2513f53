/* Which files in a folder are logs, and what their paths say of who wrote them. */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum { MOST_LOG_FILES = 100000 };

/*
 * Adds the logs and dumps below the folder. Of torchrun's attempts,
 * and of submitit's jobs, only the last is taken.
 */
bool layout_list(const char *folder, struct text_list *paths, struct arena *arena,
                 struct error *err);

/* Whether these are the stdout and the stderr of one process. */
bool layout_is_pair(const char *out, const char *err);

/* Negative if the path does not say. */
int layout_rank(const char *path);
