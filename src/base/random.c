#include "base/random.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

#include "base/log.h"

uint64_t random_number(void)
{
    uint64_t number;
    while (getrandom(&number, sizeof number, 0) != sizeof number) {
        if (errno != EINTR) {
            log_error("the kernel gives no random numbers: %m");
            exit(1);
        }
    }
    return number;
}

void random_hex(char *text, size_t size)
{
    uint64_t bits = 0;
    for (size_t i = 0; i + 1 < size; i++, bits >>= 4) {
        if (i % 16 == 0)
            bits = random_number();
        text[i] = "0123456789abcdef"[bits & 15];
    }
    text[size - 1] = '\0';
}
