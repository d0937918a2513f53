#pragma once

#include "codec/messages.h"

/*
 * Gives equal messages equal bytes: maps sorted with one value a key, nothing that a record cannot
 * say, and in configs, no value without a kind and no number that JSON lacks. Fails if a config is
 * too deep.
 */
bool make_canonical(ProtobufCMessage *message, struct arena *arena, struct error *err);
