/* Pointers by a pair of numbers, in a hash table that only grows. A zeroed table is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct table {
    struct table_slot *slots; /* for free() */
    size_t count, capacity;
};

void *table_get(const struct table *table, uint64_t scope, uint64_t key);
void table_put(struct table *table, uint64_t scope, uint64_t key, void *value);
