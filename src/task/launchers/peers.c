#include "base/limits.h"
#include "base/text.h"
#include "launchers.h"

/* NULL if the rule does not reach that far. */
static const char *peer_name(struct detection *d, long node_rank, const char *suffix)
{
    const struct peer_names *names = &d->peer_names;
    if (names->first && node_rank == 0)
        return arena_printf(d->arena, "%s%s", names->first, suffix);
    if (!names->stem)
        return NULL;
    long index = names->first_index + node_rank - (names->first != NULL);
    if (names->pods_per_job > 0)
        return arena_printf(d->arena, "%s-%ld-%ld%s", names->stem, index / names->pods_per_job,
                            index % names->pods_per_job, suffix);
    return arena_printf(d->arena, "%s-%ld%s", names->stem, index, suffix);
}

static const char *peer_suffix(struct detection *d, const char *first)
{
    const char *subdomain = d->inputs->overrides.subdomain;
    if (subdomain)
        return arena_printf(d->arena, ".%s", subdomain);
    const char *coordinator = d->facts.coordinator_host.text;
    const char *suffix = coordinator ? text_after(coordinator, first) : NULL;
    return suffix && (!*suffix || *suffix == '.') ? suffix : d->peer_names.suffix;
}

static void name_peers(struct detection *d)
{
    struct facts *f = &d->facts;
    const char *source = d->peer_names.source;
    const char *first = peer_name(d, 0, "");
    const char *suffix = first ? peer_suffix(d, first) : NULL;
    f->needs_subdomain = first && !suffix;
    if (!suffix)
        return;
    if (strlen(first) + strlen(suffix) > MAX_ID_BYTES) {
        reject(d, source, "gives host names of more than %d bytes", MAX_ID_BYTES);
        return;
    }
    set_text(d, &f->coordinator_host, peer_name(d, 0, suffix), source);

    long count = f->num_nodes.number;
    if (count == UNKNOWN || !peer_name(d, count - 1, suffix))
        return;
    const char **hosts = arena_array(d->arena, (size_t)count, sizeof *hosts);
    for (long i = 0; i < count; i++)
        hosts[i] = peer_name(d, i, suffix);
    set_peers(d, (struct host_list){hosts, (size_t)count}, source);
}

void name_lone_node(struct detection *d)
{
    const struct fact *host = &d->facts.host;
    if (d->facts.num_nodes.number == 1)
        d->peer_names =
            (struct peer_names){.first = host->text, .suffix = "", .source = host->source};
}

void derive_peers(struct detection *d)
{
    struct facts *f = &d->facts;
    struct host_list *listed = &d->task->peers;
    if (listed->count && !f->is_first_node_arbitrary)
        set_text(d, &f->coordinator_host, listed->hosts[0], f->peers.source);

    /* --num-nodes gave another count, and nothing says which hosts it means. */
    if (listed->count && (long)listed->count != f->num_nodes.number) {
        *listed = (struct host_list){0};
        f->peers = (struct fact){0};
    }
    if (!listed->count)
        name_peers(d);

    if (f->coordinator_host.source && !(d->launcher && d->launcher->traits & CHOOSES_PORT))
        set_number(&f->coordinator_port, DEFAULT_COORDINATOR_PORT, "default");
}
