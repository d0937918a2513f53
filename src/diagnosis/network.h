/* Rules that go by the connections that machines have tried to each other. */
#pragma once

#include "groups.h"

/* The links that failed, if they explain more than `cause` does. Otherwise `cause`. */
struct candidate network_review(struct candidate cause, struct subjects subjects);

/* Says which links failed, unless the diagnosis's cause does. */
void network_add_note(Diagnosis *diagnosis, struct subjects subjects);
