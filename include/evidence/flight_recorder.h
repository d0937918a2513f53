/* The dumps of PyTorch's flight recorder, in JSON: each rank's latest collectives. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "diagnosis/messages.h"

struct flight_dump {
    Evidence *evidence;
    size_t world_size; /* 0 if it does not say */
};

/* A dump does not say whose it is, so `path` must end in the rank. */
bool flight_dump_read(struct flight_dump *dump, json_t *json, const char *path, struct arena *arena,
                      struct error *err);

Diagnosis *flight_dumps_diagnose(const struct flight_dump *dumps, size_t count,
                                 struct arena *arena);
