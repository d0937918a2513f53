#include "handler.h"

#include "task/identity/identity.h"

uint64_t fixed_version(UNUSED struct http_request *request)
{
    return 1;
}

uint64_t task_version(struct http_request *request)
{
    return identity_revision(context_of(request)->identity);
}
