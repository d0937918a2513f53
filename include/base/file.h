/* Whole files. An error's kind is ERR_NOT_FOUND for a missing file, ERR_NO_ROOM for a full disk. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"

/* Reads what is left of an open file, which messages call `name`. */
bool file_read_from(int fd, const char *name, size_t max_size, struct buf *contents,
                    struct error *err);

bool file_read(const char *path, size_t max_size, struct buf *contents, struct error *err);

/* Readers see the old file or the new one, never a part, even after a power cut. */
bool file_replace(const char *path, const void *bytes, size_t size, mode_t mode, struct error *err);

/* Writes as atomically, but leaves a file that is already there as it is. */
bool file_create(const char *path, const void *bytes, size_t size, mode_t mode, struct error *err);

bool write_all(int fd, const void *bytes, size_t size);

/* Fills `err` from errno, as "cannot ACTION PATH: reason", and returns false. */
bool fail_on_file(struct error *err, const char *action, const char *path);

/* As mkdir -p. */
bool make_directories(const char *path, mode_t mode, struct error *err);
