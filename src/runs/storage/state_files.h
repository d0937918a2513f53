/*
 * The files of a state directory: its lock, its database, and those that were set aside as damaged.
 * Any call may block for as long as the disk does, so only the directory's thread makes them.
 */
#pragma once

#include <sys/stat.h>

#include "database.h"

struct state_files {
    const char *path;
    char *paths[2];      /* of the database and its log */
    struct stat left[2]; /* as we last left them */
    int lock_fd;
    struct database *database; /* NULL while it cannot be opened */
    char *to_salvage;          /* a damaged file that has yet to be read, or NULL */
    bool has_salvaged;
    bool was_loaded;
    _Atomic size_t damaged_count; /* for any thread to read */
};

void state_files_init(struct state_files *files, const char *path);
void state_files_close(struct state_files *files);

bool state_files_are_absent(const struct state_files *files);

/* These are as in database.h. After FAULT_DAMAGED, the next open makes a new database. */
enum database_fault state_files_open(struct state_files *files, json_t *metadata,
                                     struct error *err);
enum database_fault state_files_load(struct state_files *files, struct store *fork,
                                     struct error *err);

/* This also fails if the files have been removed or cut, even with nothing to write. */
enum database_fault state_files_write(struct state_files *files, const struct change *changes,
                                      size_t count, json_t *metadata, struct error *err);

/* Finds out whether writes work again. A database that was lost is made anew from `all`. */
enum database_fault state_files_repair(struct state_files *files, const struct store *all,
                                       json_t *metadata, struct error *err);
