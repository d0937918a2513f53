/* The query of GET /v1/runs. */
#pragma once

#include "handler.h"
#include "runs/listing.h"

bool run_filters_read(struct http_request *request, struct page_request *page, struct error *err);
