/* The clock, the dice and the queue of events. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "sim.h"

struct event {
    uint64_t time, order;
    struct pod *pod;
    handler *handle;
    struct delivery delivery;
};

uint64_t pick(struct world *world, uint64_t least, uint64_t most)
{
    uint64_t z = world->random_state += 0x9e3779b97f4a7c15; /* SplitMix64 */
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return least + (z ^ z >> 31) % (most - least + 1);
}

bool chance(struct world *world, unsigned percent)
{
    return pick(world, 0, 99) < percent;
}

static bool precedes(const struct event *a, const struct event *b)
{
    return a->time != b->time ? a->time < b->time : a->order < b->order;
}

static void push(struct world *world, struct event event)
{
    if (world->event_count == world->event_capacity) {
        world->event_capacity = 2 * world->event_capacity + 64;
        world->events = xreallocarray(world->events, world->event_capacity, sizeof event);
    }
    size_t at = world->event_count++;
    for (; at && precedes(&event, &world->events[(at - 1) / 2]); at = (at - 1) / 2)
        world->events[at] = world->events[(at - 1) / 2];
    world->events[at] = event;
}

static struct event pop(struct world *world)
{
    struct event *events = world->events;
    struct event first = events[0], last = events[--world->event_count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < world->event_count; at = child) {
        child += child + 1 < world->event_count && precedes(&events[child + 1], &events[child]);
        if (!precedes(&events[child], &last))
            break;
        events[at] = events[child];
    }
    events[at] = last;
    return first;
}

void schedule(struct world *world, uint64_t delay, struct pod *pod, handler *handle,
              struct delivery delivery)
{
    push(world, (struct event){world->now + delay, ++world->last_id, pod, handle, delivery});
}

bool advance(struct world *world)
{
    if (!world->event_count)
        return false;
    struct event event = pop(world);
    world->now = event.time;
    uint64_t process = event.delivery.process;
    if (process && process == event.pod->process && event.pod->paused_until > world->now) {
        schedule(world, event.pod->paused_until - world->now, event.pod, event.handle,
                 event.delivery);
        return true;
    }
    if (!process || process == event.pod->process)
        event.handle(world, event.pod, &event.delivery);
    free(event.delivery.packet.bytes);
    return true;
}

void discard_events(struct world *world)
{
    for (size_t i = 0; i < world->event_count; i++)
        free(world->events[i].delivery.packet.bytes);
    free(world->events);
}

struct packet pack(const void *message)
{
    uint8_t *bytes = xmalloc(protobuf_c_message_get_packed_size(message) + 1);
    return (struct packet){bytes, protobuf_c_message_pack(message, bytes)};
}

void trace(const struct world *world, const struct pod *pod, const char *format, ...)
{
    if (!world->is_verbose)
        return;
    printf("%9.4f rank %zu: ", (double)world->now / SECOND, pod->rank);
    va_list args;
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    putchar('\n');
}

void require(const struct world *world, bool holds, const char *invariant)
{
    if (holds)
        return;
    printf("seed %" PRIu64 " breaks the invariant: %s\nTo see its story: make sim SEED=%" PRIu64
           "\n",
           world->seed, invariant, world->seed);
    fflush(stdout);
    _Exit(EXIT_FAILURE);
}
