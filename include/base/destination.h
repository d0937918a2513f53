/*
 * Writes a whole document to a path that a user has named, and leaves the path what it was. A link
 * is followed. A *stream* (a device, a FIFO, or a descriptor such as /dev/stdout) is written to.
 */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/error.h"

/*
 * Readers of a plain file see the old one or the new one, never a part, even after a power cut.
 * Only a file that cannot be renamed over, such as one that is mounted by itself, is written in
 * place.
 */
bool destination_replace(const char *path, const void *bytes, size_t size, mode_t mode,
                         struct error *err);

/* Writes in the same way, but leaves a plain file that is already there as it is. */
bool destination_create(const char *path, const void *bytes, size_t size, mode_t mode,
                        struct error *err);

bool destination_is_stream(const char *path);

/*
 * If *path names a descriptor of ours, changes it to name a copy that we never close or reuse. Call
 * it before opening anything. It fails if that descriptor is not open for writing.
 */
bool destination_hold(const char **path, struct arena *arena, struct error *err);
