/* POST /v1/push. An input is several pushes, each after two bytes that give its length. */
#include "codec/wire.h"
#include "collector/merge.h"
#include "collector/tally.h"
#include "fuzz.h"
#include "runs/lease.h"

static bool post_push(struct store *store, void *context, struct error *err)
{
    const struct wire_reader *body = context;
    AUTO_ARENA struct arena arena = {0};
    struct push_result result;
    return merge_push(store, body->at, (size_t)(body->end - body->at), NULL, NOW, &arena, &result,
                      err);
}

static void count_all(const struct store *store)
{
    AUTO_ARENA struct arena arena = {0};
    size_t count, runs = 0;
    const struct namespace_tally *rows =
        tally_namespaces((struct tally_scope){store}, &arena, &count);
    for (size_t i = 0; i < count; i++)
        runs += rows[i].runs;
    REQUIRE(runs == store->by_id.count);
    tally_nodes((struct tally_scope){store}, &arena, &count);
    tally_outcomes(store, 1, &arena, &count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_STORE struct store store;
    open_sample_store(&store);
    const struct run *bystander = store_find(&store, "r");
    const struct part *record = run_part(bystander, PART_RUN);
    for (const uint8_t *end = data + size; end - data >= 2;) {
        size_t length = (size_t)(data[0] << 8 | data[1]), left = (size_t)(end - (data += 2));
        struct wire_reader body = {data, data + (length < left ? length : left)};
        data = body.end;
        try_write(&store, post_push, &body);
        REQUIRE(store_find(&store, "r") == bystander && run_part(bystander, PART_RUN) == record);
        count_all(&store);
    }
    require_faithful_exports(&store);
    leases_expire(&store, 1, NOW);
    leases_expire(&store, 4 * LONGEST_INTERVAL, NOW);
    count_all(&store);
    return 0;
}
