/* What the store's files share: the changes from which every write is made. */
#pragma once

#include "runs/store.h"

/* store.c */
void store_apply(struct store *store, const struct change *change);
void store_undo(struct store *store, const struct change *change);
/* As store_put(). It takes the part. */
struct part *store_put_part(struct store *store, const char *id, struct part *part,
                            struct error *err);
bool store_fail_as_full(const struct store *store, struct error *err);

/* Frees the run and its lists, but not the parts in them. */
void run_free_shell(struct run *run);

/* commit.c */
void store_remember(struct store *store, struct change change);

/* Gives the open changes their revision, which becomes the store's. */
void store_number_changes(struct store *store);

/* Notes the change where versions and counts are read from. */
void store_stamp(struct store *store, const struct change *change);

/* Frees what only the other outcome of the change would have needed. */
void store_release(struct store *store, const struct change *change, bool is_kept);
