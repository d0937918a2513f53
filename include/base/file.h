/* Files. An error's kind is ERR_NOT_FOUND for a missing file, ERR_NO_ROOM for a full disk. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"

/* Reads what is left of an open file, which messages call `name`. */
bool file_read_from(int fd, const char *name, size_t max_size, struct buf *contents,
                    struct error *err);

bool file_read(const char *path, size_t max_size, struct buf *contents, struct error *err);

bool is_open_for_writing(int fd);

/* Whether both are open for writing, and lead to one file or pipe. */
bool are_one_output(int a, int b);

bool write_all(int fd, const void *bytes, size_t size);

/* Fills `err` from errno, as "cannot ACTION PATH: reason", and returns false. */
bool fail_on_file(struct error *err, const char *action, const char *path);

/* Makes a new or renamed entry survive a power cut. */
void sync_directory_of(const char *path);

/* As mkdir -p. */
bool make_directories(const char *path, mode_t mode, struct error *err);
