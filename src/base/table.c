#include "base/table.h"

#include <stdlib.h>

#include "base/mem.h"

struct table_slot {
    uint64_t scope, key;
    void *value;
};

static struct table_slot *slot_for(const struct table *table, uint64_t scope, uint64_t key)
{
    const uint64_t mixer = UINT64_C(0x9E3779B97F4A7C15);
    for (size_t at = (size_t)((scope * mixer + key) * mixer >> 32);; at++) {
        struct table_slot *slot = &table->slots[at & (table->capacity - 1)];
        if (!slot->value || (slot->scope == scope && slot->key == key))
            return slot;
    }
}

static void grow(struct table *table)
{
    struct table old = *table;
    table->capacity = old.capacity ? 2 * old.capacity : 16;
    table->slots = xcalloc(table->capacity, sizeof *table->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *slot_for(table, old.slots[i].scope, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

void *table_get(const struct table *table, uint64_t scope, uint64_t key)
{
    return table->count ? slot_for(table, scope, key)->value : NULL;
}

void table_put(struct table *table, uint64_t scope, uint64_t key, void *value)
{
    if (2 * table->count >= table->capacity)
        grow(table);
    struct table_slot *slot = slot_for(table, scope, key);
    table->count += !slot->value;
    *slot = (struct table_slot){scope, key, value};
}
