/* A member's I/O: it sends what roster/member.h asks for, and turns the answers into its events. */
#pragma once

#include "internal.h"

struct chief_client *chief_client_open(struct membership *membership);
void chief_client_close(struct chief_client *client);

const struct member *chief_client_member(const struct chief_client *client);

/* The workload has changed. */
void chief_client_announce(struct chief_client *client);

/* Each has more sent for a while, and returns false while that is worth waiting for. */
bool chief_client_watch_rows(struct chief_client *client);
bool chief_client_watch_run(struct chief_client *client);

/* Holds our copy of the job's run, if the chief has sent one. */
const struct store *chief_client_store(const struct chief_client *client);
