#include "io/process/output_ring.h"

static size_t least(uint64_t a, uint64_t b)
{
    return (size_t)(a < b ? a : b);
}

bool output_ring_write(struct output_ring *ring, const char *bytes, size_t size)
{
    uint64_t at = ring->written;
    ring->reserved = at + size;
    for (size_t done = 0, piece; done < size; done += piece) {
        size_t offset = (at + done) % OUTPUT_RING_BYTES;
        piece = least(size - done, OUTPUT_RING_BYTES - offset);
        memcpy(ring->bytes + offset, bytes + done, piece);
    }
    ring->written = at + size;
    return ring->is_reader_asleep && atomic_exchange(&ring->is_reader_asleep, false);
}

bool output_ring_read(const struct output_ring *ring, uint64_t *position, size_t most,
                      struct buf *out)
{
    size_t size_before = out->size;
    for (bool is_whole = true;; is_whole = false) {
        uint64_t written = ring->written;
        size_t size = least(written - *position, most);
        for (size_t done = 0, piece; done < size; done += piece) {
            size_t offset = (*position + done) % OUTPUT_RING_BYTES;
            piece = least(size - done, OUTPUT_RING_BYTES - offset);
            buf_add(out, ring->bytes + offset, piece);
        }
        atomic_thread_fence(memory_order_acquire);
        if (!size || ring->reserved - *position <= OUTPUT_RING_BYTES) {
            *position += size;
            return is_whole;
        }
        /* The writer has lapped us. Half a ring behind it leaves time to catch up. */
        out->size = size_before;
        uint64_t resumed = ring->reserved - OUTPUT_RING_BYTES / 2;
        *position = least(resumed, ring->written);
    }
}
