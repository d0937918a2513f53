#include "counts.h"

#include <stdlib.h>

#include "base/table.h"
#include "base/text.h"

static void add_position(struct process_group *group, struct position *position)
{
    uint64_t count = position->count->count;
    group->lowest = !group->first || count < group->lowest ? count : group->lowest;
    group->highest = count > group->highest ? count : group->highest;
    group->size++;
    group->last = *(group->last ? &group->last->next : &group->first) = position;
}

const struct process_group *process_groups_of(struct subjects subjects,
                                              const Sample *(*sample_of)(const struct subject *))
{
    struct table by_name = {0};
    struct process_group *first = NULL, **end = &first;
    for (size_t i = 0; i < subjects.count; i++) {
        const Sample *sample = sample_of(subjects.items[i]);
        for (size_t j = 0; sample && j < sample->n_groups; j++) {
            const GroupCount *count = sample->groups[j];
            uint64_t key = text_hash(count->name, strlen(count->name));
            struct process_group *group = table_get(&by_name, 0, key);
            if (!group) {
                group = *end = arena_alloc(subjects.arena, sizeof *group);
                end = &group->next;
                table_put(&by_name, 0, key, group);
            }
            struct position *position = arena_alloc(subjects.arena, sizeof *position);
            *position = (struct position){count, subjects.items[i], NULL};
            add_position(group, position);
        }
    }
    free(by_name.slots);
    return first;
}
