/* Every fixed bound on what we accept or keep. docs/storage.md says what happens beyond each. */
#pragma once

#define KIB 1024
#define MIB (1024 * KIB)

enum {
    MAX_BODY_BYTES = 16 * MIB,
    MAX_CONFIG_DEPTH = 30, /* Python's protobuf parser gives up a little deeper */
    MAX_JSON_DEPTH = 64,
    MAX_JSON_VALUES = 1000000,
    MAX_JSON_CONTAINERS = 200000,
    /* The memory that reading JSON may take: a multiple of its size, between these two. */
    MAX_JSON_COST_RATIO = 16,
    FREE_JSON_COST = 40 * MIB,
    MAX_JSON_COST = 112 * MIB,
    FREE_EXPORT_COST = 64 * MIB, /* room for every field of MAX_WORKERS workers */
    /* These two hold for a record that comes as JSON. Stored protobuf may have more. */
    MAX_CONFIG_VALUES = 65536,
    MAX_MAP_ENTRIES = 131072, /* an attempt names 4 resources twice for each of MAX_WORKERS */
    MAX_MANIFEST_BYTES = 16 * MIB,
    MAX_MANIFEST_DEPTH = 100,
    MAX_MANIFEST_WEIGHT = 64 * MIB, /* its size with every alias written out */
    MAX_POD_TEMPLATES = 5000,
    MAX_ID_BYTES = 256,
    MAX_WORKERS = 16384,
    MAX_HOSTS = 65536,
    MAX_ATTEMPTS = 1000,
    MAX_HISTORY_ENTRIES = 1000,
    MAX_HISTORY_DETAIL_BYTES = 8 * KIB,
    MAX_METRICS = 256,
    MAX_SERIES_POINTS = 256,
    MAX_LABELS = 16,
    MAX_PUSH_BYTES = 2 * MIB,
};
