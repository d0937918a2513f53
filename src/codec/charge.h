/* Counts what a message's JSON would hold. */
#pragma once

#include "field.h"

struct tally {
    size_t bytes, values, containers;
};

/* Adds the values and containers that a message of this type has before anything is put in it. */
void tally_empty_message(struct tally *tally, const MessageType *type);

/* Fails if that is more than a record may hold. */
bool tally_check(const struct tally *tally, struct error *err);
