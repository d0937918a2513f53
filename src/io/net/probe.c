/*
 * A probe goes round: look the name up, connect to each address in turn, report, rest. A round
 * fails with no record, a DNS failure, a refusal, no route, or no answer in time.
 */
#include "io/net/probe.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "io/net/socket.h"

#define REST_WHILE_CLOSED (150 * MILLISECOND)
#define REST_WHILE_OPEN (2 * SECOND)
/* The kernel would wait a second before resending a lost SYN; a new attempt is sooner. */
#define CONNECT_TIMEOUT (300 * MILLISECOND)
#define PATIENT_CONNECT_TIMEOUT (2 * SECOND)

enum { MAX_CONNECTING = 128, PATIENT_EVERY = 32 };

static const char refusal[] = "connection refused";

struct prober {
    struct resolver *resolver;
    void *probes; /* a tsearch tree */
    size_t connecting;
    void (*on_result)(void *context);
    void *context;
};

struct probe {
    struct prober *prober;
    struct lookup lookup;
    int port;
    size_t users;
    uint64_t kept_until;
    size_t address_index, rounds;
    struct event *connecting;
    struct timer timer; /* the rest, or the connection's time limit */
    struct probe_result result;
};

static int compare_probes(const void *a, const void *b)
{
    const struct probe *left = a, *right = b;
    return left->port != right->port ? left->port - right->port
                                     : strcmp(left->lookup.host, right->lookup.host);
}

static void hang_up(struct probe *probe)
{
    if (!probe->connecting)
        return;
    int fd = event_get_fd(probe->connecting);
    event_free(probe->connecting);
    close(fd);
    probe->connecting = NULL;
    probe->prober->connecting--;
}

static void free_probe(void *pointer)
{
    struct probe *probe = pointer;
    hang_up(probe);
    timer_free(&probe->timer);
    lookup_free(&probe->lookup);
    free(probe);
}

static void end_round(struct probe *probe, const char *failure)
{
    probe->result = (struct probe_result){!failure, failure && probe->lookup.has_no_record,
                                          failure == refusal, failure, clock_steady()};
    probe->rounds++;
    timer_start(&probe->timer, failure ? REST_WHILE_CLOSED : REST_WHILE_OPEN);
    if (failure)
        probe->address_index = 0;
    else
        probe->prober->on_result(probe->prober->context);
}

static void end_connection(struct probe *probe, int error)
{
    hang_up(probe);
    if (error && ++probe->address_index < probe->lookup.count)
        timer_start(&probe->timer, 0);
    else
        end_round(probe, !error                  ? NULL
                         : error == ECONNREFUSED ? refusal
                         : error == ETIMEDOUT    ? "no answer"
                                                 : strerror(error));
}

static void on_connected(evutil_socket_t fd, UNUSED short what, void *probe)
{
    int error = 0;
    union socket_address ours = {0}, theirs = {0};
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    getsockname(fd, &ours.any, &(socklen_t){sizeof ours});
    getpeername(fd, &theirs.any, &(socklen_t){sizeof theirs});
    /* Retry a closed local port often enough, and TCP connects the socket to itself. */
    if (!error && memcmp(&ours.v6, &theirs.v6, sizeof ours.v6) == 0) {
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
        error = ECONNREFUSED;
    }
    end_connection(probe, error);
}

static void start_connection(struct probe *probe)
{
    union socket_address address;
    probe->address_index %= probe->lookup.count;
    socket_address_parse(probe->lookup.addresses[probe->address_index], probe->port, &address);
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        end_connection(probe, errno);
        return;
    }
    probe->connecting =
        must(event_new(resolver_loop(probe->prober->resolver), fd, EV_WRITE, on_connected, probe));
    probe->prober->connecting++;
    if (connect(fd, &address.any, sizeof address) && errno != EINPROGRESS) {
        end_connection(probe, errno);
        return;
    }
    event_add(probe->connecting, NULL);
    bool is_patient = probe->result.is_open || probe->rounds % PATIENT_EVERY == PATIENT_EVERY - 1;
    timer_start(&probe->timer, is_patient ? PATIENT_CONNECT_TIMEOUT : CONNECT_TIMEOUT);
}

static void on_timer(void *context)
{
    struct probe *probe = context;
    if (probe->connecting) {
        end_connection(probe, ETIMEDOUT);
        return;
    }
    if (!probe->users && clock_steady() > probe->kept_until) {
        tdelete(probe, &probe->prober->probes, compare_probes);
        free_probe(probe);
        return;
    }
    /* A closed port may belong to a pod that has since been replaced at another address. */
    if (!probe->result.is_open)
        lookup_refresh(&probe->lookup);

    if (probe->lookup.count && probe->prober->connecting < MAX_CONNECTING)
        start_connection(probe);
    else if (!probe->lookup.count && probe->lookup.failure)
        end_round(probe, probe->lookup.failure);
    else
        timer_start(&probe->timer, REST_WHILE_CLOSED / 4);
}

static void on_lookup_answer(void *context)
{
    struct probe *probe = context;
    if (!probe->connecting)
        timer_start(&probe->timer, 0);
}

struct prober *prober_new(struct resolver *resolver, void (*on_result)(void *), void *context)
{
    struct prober *prober = xmalloc(sizeof *prober);
    *prober = (struct prober){.resolver = resolver, .on_result = on_result, .context = context};
    return prober;
}

void prober_free(struct prober *prober)
{
    tdestroy(prober->probes, free_probe);
    free(prober);
}

struct probe *probe_acquire(struct prober *prober, const char *host, int port)
{
    struct probe wanted = {.lookup.host = (char *)host, .port = port};
    struct probe **found = tfind(&wanted, &prober->probes, compare_probes);
    if (found) {
        (*found)->users++;
        return *found;
    }
    struct probe *probe = xmalloc(sizeof *probe);
    *probe = (struct probe){
        .prober = prober, .port = port, .users = 1, .result.reason = "not checked yet"};
    lookup_init(&probe->lookup, prober->resolver, host, on_lookup_answer, probe);
    timer_init(&probe->timer, resolver_loop(prober->resolver), on_timer, probe);
    timer_start(&probe->timer, 0);
    must(tsearch(probe, &prober->probes, compare_probes));
    return probe;
}

void probe_release(struct probe *probe, uint64_t kept_for)
{
    probe->users--;
    if (probe->kept_until < clock_steady() + kept_for)
        probe->kept_until = clock_steady() + kept_for;
}

void probe_confirm(struct probe *probe, uint64_t since)
{
    if (probe->result.is_open && probe->result.checked_at < since && !probe->connecting)
        timer_start(&probe->timer, 0);
}

const struct probe_result *probe_result(const struct probe *probe)
{
    return &probe->result;
}
