/* A RayCluster: a head, and workers that have no rank or count. */
#include "base/endpoint.h"
#include "base/text.h"
#include "launchers.h"

bool is_kuberay(struct detection *d)
{
    return lookup(d, "FQ_RAY_IP") || lookup(d, "ray.io/cluster") ||
           (lookup(d, "RAY_CLUSTER_NAME") && lookup(d, "RAY_ADDRESS"));
}

void read_kuberay(struct detection *d)
{
    struct facts *f = &d->facts;
    take_text(d, &f->job, "RAY_CLUSTER_NAME");
    set_text(d, &f->job, before_suffix(d, first_label(d, lookup(d, "FQ_RAY_IP")), "-head-svc"),
             "FQ_RAY_IP");
    take_coordinator(d, "FQ_RAY_IP");

    /* Where KubeRay has not set RAY_PORT, a Service named ray makes it a tcp:// link. */
    const char *port = lookup(d, "RAY_PORT");
    if (want(d, &f->coordinator_port, "RAY_PORT") && port && !text_after(port, "tcp://"))
        take_port(d, "RAY_PORT");

    /* On the head, RAY_ADDRESS is loopback. Users also set it to words such as "auto". */
    take_role(d, "ray.io/node-type");
    const char *address = lookup(d, "RAY_ADDRESS");
    struct endpoint gcs;
    struct error ignored;
    if (address && endpoint_parse(address, &gcs, &ignored) && gcs.port > 0) {
        set_role(d, host_is_loopback(gcs.host) ? "head" : "worker", "RAY_ADDRESS");
        set_number(&f->coordinator_port, gcs.port, "RAY_ADDRESS");
    }
    if (f->role.source)
        set_number(&f->is_chief, has_role(d, "head"), f->role.source);
    if (has_role(d, "head"))
        set_number(&f->index, 0, f->role.source);
    take_rank(d, &f->index, "ray.io/worker-group-replica-index");
}
