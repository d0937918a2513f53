/* Groups in words. */
#pragma once

#include "base/buf.h"
#include "diagnosis/kinds.h"

/* "Rank 11 (bert-1, on node gpu-17)", "Node 1", "Ranks 0-3". */
void wording_add_who(struct buf *out, const Group *group);

/* Who, and what happened to them, as a sentence. `remark` may be NULL. */
void wording_add_sentence(struct buf *out, const Group *group, const char *remark);

/* A sentence on the victims among these groups, after a space. Nothing if there are none. */
void wording_add_victims(struct buf *out, Group *const *groups, size_t count);

/* An error's first sentences, without the paths at which its library was built. */
void wording_add_brief(struct buf *out, const char *line);
