/* The store's sorted arrays. */
#pragma once

#include "runs/store.h"

void part_list_insert(struct part_list *list, size_t index, struct part *part);
void part_list_remove(struct part_list *list, size_t index);

void run_list_add(struct run_list *list, struct run *run);
void run_list_remove(struct run_list *list, const struct run *run);

/* The runs by term. A store that is no fork keeps this up to date around each change. */
void index_add(struct store *store, struct run *run);
void index_remove(struct store *store, struct run *run);
void index_free(struct store *store);
