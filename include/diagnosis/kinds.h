/* What there is to know about each kind of thing that can happen to a rank. */
#pragma once

#include "diagnosis/messages.h"

struct kind_facts {
    Rollcall__V1__Group__Role role;
    const char *of_one, *of_several; /* the words for it; the second is NULL if it is the same */
    bool may_be_machines;            /* a bad machine can cause it */
    bool is_silence;                 /* it is told by the lack of an error */
};

const struct kind_facts *kind_facts(Kind kind);

static inline bool kind_is_own(Kind kind)
{
    return kind_facts(kind)->role == ROLE(CAUSE);
}

static inline bool kind_is_victims(Kind kind)
{
    return kind_facts(kind)->role == ROLE(VICTIM);
}

static inline bool kind_is_external(Kind kind)
{
    return kind_facts(kind)->role == ROLE(EXTERNAL);
}
