/* What every unit test includes. cmocka needs the four headers before its own. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* ours fills an error */

#include <string.h>

#include "base/error.h"

#define TEST(name) static void name(UNUSED void **state)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr((text), (part)))                                                               \
            assert_string_equal((text), (part));                                                   \
    } while (0)
