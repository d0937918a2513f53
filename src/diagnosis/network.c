/* A machine is known here by the number of its first member. */
#include "network.h"

#include "notes.h"
#include "odd_one_out.h"

struct edge {
    uint32_t from, to;
    Rollcall__V1__Link__Result result;
};

struct map {
    struct subjects subjects;
    struct edge *edges;
    size_t count, failures, stuck;
    const struct edge *first_failure;
};

/* What the failed links come to. */
struct finding {
    const char *text;
    uint32_t machines[2];
    size_t machine_count; /* 0 if they single out none */
    bool is_conclusive;   /* a firewall that only stops our probes would not look like this */
};

static bool has_failed(const struct edge *edge)
{
    return edge->result != LINK(CONNECTED);
}

static bool is_first_of_member(struct subjects all, size_t i)
{
    return !i || all.items[i]->member != all.items[i - 1]->member;
}

static struct map map_of(struct subjects all)
{
    struct map map = {all};
    size_t most = 0;
    for (size_t i = 0; i < all.count; i++)
        most += is_first_of_member(all, i) ? all.items[i]->member->n_links : 0;
    map.edges = arena_array(all.arena, most, sizeof *map.edges);
    for (size_t i = 0; most && i < all.count; i++) {
        const Evidence *member = all.items[i]->member;
        for (size_t j = 0; is_first_of_member(all, i) && j < member->n_links; j++) {
            struct edge *edge = &map.edges[map.count++];
            *edge =
                (struct edge){member->member, member->links[j]->member, member->links[j]->result};
            map.stuck += edge->result == LINK(STUCK);
            if (has_failed(edge) && !map.failures++)
                map.first_failure = edge;
        }
    }
    return map;
}

struct degree {
    size_t in, out, failed_in, failed_out;
};

static struct degree degree_of(const struct map *map, uint32_t machine)
{
    struct degree degree = {0};
    for (const struct edge *edge = map->edges; edge < map->edges + map->count; edge++) {
        degree.in += edge->to == machine;
        degree.out += edge->from == machine;
        degree.failed_in += edge->to == machine && has_failed(edge);
        degree.failed_out += edge->from == machine && has_failed(edge);
    }
    return degree;
}

static bool has_every_failure(const struct map *map, struct degree degree)
{
    return degree.failed_in + degree.failed_out == map->failures;
}

static bool has_working_link(struct degree degree)
{
    return degree.in + degree.out > degree.failed_in + degree.failed_out;
}

static const char *name_of(const struct map *map, uint32_t machine)
{
    for (size_t i = 0; i < map->subjects.count; i++) {
        const Evidence *member = map->subjects.items[i]->member;
        if (member->member == machine && HAS(member, host))
            return member->host;
    }
    return arena_printf(map->subjects.arena, "member %u", machine);
}

static struct finding between_two(const struct map *map, uint32_t a, uint32_t b)
{
    struct degree of_a = degree_of(map, a), of_b = degree_of(map, b);
    bool do_both_work =
        has_working_link(of_a) && has_working_link(of_b) && of_a.in + of_a.out < map->count;
    const char *text = arena_printf(
        map->subjects.arena,
        of_b.failed_out ? "%s and %s cannot reach each other%s" : "%s cannot reach %s%s",
        name_of(map, a), name_of(map, b), do_both_work ? "; both reach the rest" : "");
    return (struct finding){
        text, {a, b}, do_both_work ? 2 : 0, do_both_work || map->stuck || !of_b.out};
}

static struct finding around_one(const struct map *map, uint32_t machine)
{
    struct arena *arena = map->subjects.arena;
    struct degree degree = degree_of(map, machine);
    const char *name = name_of(map, machine);
    struct finding finding = {.machines = {machine}, .machine_count = 1, .is_conclusive = true};
    if (degree.out == map->count) {
        /* Only this machine has been heard from, so it may be the one that is cut off. */
        finding.machine_count = 0;
        finding.text =
            arena_printf(arena, "%s cannot reach %zu other nodes, and may itself be cut off", name,
                         degree.failed_out);
    } else if (degree.failed_in && degree.failed_in == degree.in) {
        finding.text = arena_printf(arena, "nothing can reach %s%s", name,
                                    degree.out ? "" : "; its link is down, or the machine is");
    } else if (degree.failed_out && degree.failed_out == degree.out) {
        finding.text = arena_printf(arena, "%s can reach no other node", name);
    } else {
        finding.text = arena_printf(arena, "some nodes and %s cannot reach each other", name);
    }
    return finding;
}

static struct finding finding_of(const struct map *map)
{
    uint32_t from = map->first_failure->from, to = map->first_failure->to;
    bool is_from = has_every_failure(map, degree_of(map, from));
    bool is_to = has_every_failure(map, degree_of(map, to));
    if (is_from && is_to)
        return between_two(map, from, to);
    if (is_from || is_to)
        return around_one(map, is_from ? from : to);
    return (struct finding){
        arena_printf(map->subjects.arena, "%s cannot reach %s, and %zu more of %zu tries failed",
                     name_of(map, from), name_of(map, to), map->failures - 1, map->count),
        .is_conclusive = map->stuck || map->failures < map->count};
}

static struct subjects on_machines(struct subjects all, const struct finding *finding)
{
    bool *flags = subjects_new_flags(all);
    for (size_t i = 0; i < all.count; i++) {
        const Evidence *member = all.items[i]->member;
        for (size_t j = 0; j < finding->machine_count; j++)
            flags[all.items[i]->number] |=
                HAS(member, machine) && member->machine == finding->machines[j];
    }
    return subjects_flagged(all, flags);
}

/* A link is a machine's, so no rank is named. With no machine singled out it is of them all. */
static Group *group_for(struct subjects who, struct subjects all)
{
    all.first = all.items[0];
    Group *group = group_of(who.count ? who : all, KIND(NETWORK));
    group_name_no_rank(group);
    return group;
}

static bool may_be_networks(struct candidate cause)
{
    if (!cause.group)
        return true;
    if (cause.group->kind == KIND(VANISHED) && cause.who.count)
        return !cause.is_proven || cause.who.first->member->is_presumed;
    return cause.group->kind == KIND(HANG) && !cause.is_proven;
}

struct candidate network_review(struct candidate cause, struct subjects subjects)
{
    if (!may_be_networks(cause))
        return cause;
    struct map map = map_of(subjects);
    struct finding finding = map.first_failure ? finding_of(&map) : (struct finding){0};
    /* While ranks still meet, a connection can stick for being made to the wrong interface. */
    if (!finding.is_conclusive || (map.stuck == map.failures && !has_world_formed(subjects)))
        return cause;
    struct subjects who = on_machines(subjects, &finding);
    struct candidate blamed = {group_for(who, subjects), who};
    group_state_only(blamed.group, finding.text);
    if (!who.count) {
        group_name_nobody(blamed.group);
        SET_TEXT(blamed.group, members, NULL);
    }
    if (map.failures > map.stuck)
        candidate_add_evidence(blamed,
                               "The nodes tried %zu connections to each other, and %zu failed.",
                               map.count - map.stuck, map.failures - map.stuck);
    if (map.stuck)
        candidate_add_evidence(
            blamed,
            "The kernel keeps resending on the job's own connections there, with no answer.");
    return blamed;
}

void network_add_note(Diagnosis *diagnosis, struct subjects subjects)
{
    struct map map = map_of(subjects);
    if (!map.first_failure || (diagnosis->cause && diagnosis->cause->kind == KIND(NETWORK)))
        return;
    struct finding finding = finding_of(&map);
    struct subjects who = on_machines(subjects, &finding);
    note_add_about(diagnosis, NOTE(NETWORK), group_for(who, subjects), "",
                   arena_printf(subjects.arena, "%s%s", finding.text,
                                finding.is_conclusive ? "" : ", as behind a firewall"),
                   subjects.arena);
}
