#include "base/exit_status.h"

#include <signal.h>

int signal_in_exit_code(long code)
{
    /* A Python launcher that exits with its child's return code gives 256 - N. */
    long negated = 256 - code;
    if (negated == SIGKILL || negated == SIGSEGV || negated == SIGABRT)
        return (int)negated;
    return code > EXIT_BY_SIGNAL && code <= EXIT_BY_SIGNAL + SIGSYS ? (int)code - EXIT_BY_SIGNAL
                                                                    : 0;
}

bool signal_is_crash(long number)
{
    return number == SIGSEGV || number == SIGABRT || number == SIGBUS || number == SIGILL ||
           number == SIGFPE || number == SIGTRAP;
}
