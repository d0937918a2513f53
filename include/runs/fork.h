/*
 * A copy of the store that shares its parts, for another thread to read or to change. The store's
 * owner makes it, may adopt it, and at last lets go of it; the slow steps between are anyone's.
 */
#pragma once

#include "runs/store.h"

/* Staged changes are no part of it. */
struct store *fork_new(struct store *store);

/* As store_overlay(), but with copies, so that `extra` is free to change. */
void fork_overlay(struct store *fork, const struct store *extra);

/* Ends its changes, which stay in `changes` for a journal to write. Apply retention first. */
void fork_seal(struct store *fork);

/*
 * The store takes the runs of a sealed fork, at no cost however many there are. It must have been
 * locked, with nothing staged, since the fork was made.
 */
void fork_adopt(struct store *store, struct store *fork);

/* This also frees the parts that an adopted fork replaced, so older forks must be done by now. */
void fork_free(struct store *fork);

/* For the store's owner, after each fork_free(). */
void fork_note_freed(struct store *store);
