/* Slurm's node lists. */
#include "base/limits.h"
#include "fuzz.h"
#include "task/hostlist.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = input_text(data, size);
    AUTO_ARENA struct arena arena = {0};
    struct host_list list, again;
    struct error err = {0};
    if (!hostlist_expand(text, &arena, &list, &err)) {
        require_reason(&err);
        REQUIRE(!arena.blocks);
        return 0;
    }
    REQUIRE(list.count >= 1 && list.count <= MAX_HOSTS);

    /* The names are plain, so a list that spells them out means the same. */
    AUTO_BUF struct buf spelled = {0};
    for (size_t i = 0; i < list.count; i++) {
        REQUIRE(*list.hosts[i] && strlen(list.hosts[i]) <= 253 && !strpbrk(list.hosts[i], "[], "));
        buf_puts(&spelled, i ? "," : "");
        buf_puts(&spelled, list.hosts[i]);
    }
    REQUIRE(hostlist_expand(buf_text(&spelled), &arena, &again, &err) && again.count == list.count);
    for (size_t i = 0; i < list.count; i++)
        REQUIRE(strcmp(list.hosts[i], again.hosts[i]) == 0);
    return 0;
}
