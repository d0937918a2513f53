/* What rollcall keeps in its user's home. Any call that touches it may hang. */
#pragma once

#include "base/error.h"

/* rollcall's folder of each kind, to be freed; NULL if the user has no home. */
char *home_config_folder(void);
char *home_state_folder(void);

enum { SECRET_SIZE = 64 + 1 };

/* With `may_make`, makes it if there is none. Any number of processes may race to do that. */
bool home_read_secret(char secret[SECRET_SIZE], bool may_make, struct error *err);

/* Prints the first trouble with the home, and no other, since that has the same cause. */
void home_complain(const char *consequence, const char *detail);
