/* Rules that go by how the members are set up. */
#pragma once

#include "groups.h"

void odd_one_out_add_notes(Diagnosis *diagnosis, struct subjects all);

/*
 * The members that differ from the rest, if `cause` is none or is only a witness to them. Otherwise
 * `cause`, whose evidence then says how it differs, if it does.
 */
struct candidate odd_one_out_review(struct candidate cause, struct subjects subjects);

/* Whether the ranks are still finding each other. */
bool is_world_forming(struct subjects subjects);

bool has_world_formed(struct subjects subjects);
