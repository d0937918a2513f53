/* The versions that the python3 on PATH has, for when no rank is running that could say. */
#pragma once

#include "diagnosis/messages.h"

/* Blocks for up to `patience`. It has no versions if Python has not answered by then. */
RankSetup *installed_versions(uint64_t patience, struct arena *arena);
