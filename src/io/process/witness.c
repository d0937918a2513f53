#include "io/process/witness.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "io/process/child.h"

/* `run` may get to a signal this much later than its witness did. */
#define LONGEST_LEAD (2 * SECOND)

enum { MOST_SIGHTINGS = 1024, ANSWER_MILLISECONDS = 1000 };

struct sighting {
    struct received_signal signal;
    bool is_matched;
};

struct sightings {
    struct sighting items[MOST_SIGHTINGS];
    size_t count; /* in all; the oldest are overwritten */
};

bool signal_receive(int fd, uint64_t sent_after, struct received_signal *signal)
{
    struct signalfd_siginfo info;
    if (read(fd, &info, sizeof info) != sizeof info)
        return false;
    *signal = (struct received_signal){(int)info.ssi_signo, info.ssi_code, info.ssi_int,
                                       (pid_t)info.ssi_pid, sent_after,    clock_steady()};
    return true;
}

/*
 * Real-time signals are queued, and so pair off one for one. Two of any other kind may have merged
 * into one, in either process: in `run`, all that were seen before it read its own; here, any that
 * was seen after the asked one could have been sent.
 */
static bool match(struct sightings *seen, const struct received_signal *asked)
{
    bool can_merge = asked->number < SIGRTMIN, is_found = false;
    for (size_t i = seen->count > MOST_SIGHTINGS ? seen->count - MOST_SIGHTINGS : 0;
         i < seen->count; i++) {
        struct sighting *sighting = &seen->items[i % MOST_SIGHTINGS];
        const struct received_signal *own = &sighting->signal;
        if (own->number != asked->number || own->sender != asked->sender ||
            own->time + LONGEST_LEAD < asked->time)
            continue;
        if (!sighting->is_matched && (!is_found || (can_merge && own->time <= asked->time)))
            is_found = sighting->is_matched = true;
        is_found |= can_merge && own->time >= asked->sent_after;
    }
    return is_found;
}

static void watch(int socket, int wake_event)
{
    static struct sightings seen;
    sigset_t all;
    sigfillset(&all);
    int signals = signalfd(-1, &all, SFD_NONBLOCK);
    for (;;) {
        struct pollfd fds[] = {{signals, POLLIN, 0}, {socket, POLLIN, 0}};
        poll(fds, COUNT_OF(fds), -1);
        struct received_signal signal;
        while (signal_receive(signals, 0, &signal)) {
            seen.items[seen.count++ % MOST_SIGHTINGS] = (struct sighting){signal, false};
            /* Once `run` has looked again, it knows that its next signal is not this one. */
            eventfd_write(wake_event, 1);
        }
        if (!fds[1].revents)
            continue;
        if (recv(socket, &signal, sizeof signal, 0) != sizeof signal)
            _exit(EXIT_SUCCESS);
        send(socket, &(bool){match(&seen, &signal)}, sizeof(bool), 0);
    }
}

static void take_title(char *arguments_end)
{
    char *start = program_invocation_name;
    prctl(PR_SET_NAME, WITNESS_TITLE);
    memset(start, 0, (size_t)(arguments_end - start));
    snprintf(start, (size_t)(arguments_end - start), WITNESS_TITLE);
}

void witness_start(struct witness *witness, char *arguments_end)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return;
    pid_t pid = fork_dependent();
    if (!pid) {
        take_title(arguments_end);
        close_all_but((int[]){ends[1], witness->wake_event}, 2);
        watch(ends[1], witness->wake_event);
    }
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return;
    }
    if (witness->has_own_group)
        setpgid(pid, pid);
    witness->pid = pid;
    witness->socket = ends[0];
}

void witness_stop(struct witness *witness)
{
    if (!witness->pid)
        return;
    /* If it has been reaped already, its pid may be another's. */
    if (waitpid(witness->pid, NULL, WNOHANG) == 0) {
        kill(witness->pid, SIGKILL);
        waitpid(witness->pid, NULL, 0);
    }
    close(witness->socket);
    witness->pid = 0;
}

bool witness_has_seen(struct witness *witness, const struct received_signal *signal)
{
    if (!witness->pid)
        return false;
    bool has_seen;
    if (send(witness->socket, signal, sizeof *signal, MSG_NOSIGNAL) == sizeof *signal &&
        poll(&(struct pollfd){witness->socket, POLLIN, 0}, 1, ANSWER_MILLISECONDS) == 1 &&
        recv(witness->socket, &has_seen, sizeof has_seen, 0) == sizeof has_seen)
        return has_seen;
    witness_stop(witness);
    return false;
}
