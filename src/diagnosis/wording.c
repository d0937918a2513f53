#include "wording.h"

#include "base/text.h"

enum { LONGEST_RANGES_SHOWN = 60, BRIEF_LINE_BYTES = 100, LONGEST_LINE_BYTES = 240 };

static void add_signal(struct buf *out, int number)
{
    const char *name = sigabbrev_np(number);
    if (name)
        buf_printf(out, "SIG%s", name);
    else
        buf_printf(out, "signal %d", number);
}

static void add_place(struct buf *out, const Group *group)
{
    const char *host = TEXT_OR_NULL(group, host), *node = TEXT_OR_NULL(group, node);
    if (host && node && !text_equal(host, node))
        buf_printf(out, " (%s, on node %s)", host, node);
    else if (host || node)
        buf_printf(out, " (%s)", host ? host : node);
}

static bool fits(const char *ranges)
{
    return ranges && strlen(ranges) <= LONGEST_RANGES_SHOWN;
}

static bool is_plural(const Group *group)
{
    return group->count > 1 && !HAS(group, rank) && (HAS(group, ranks) || !HAS(group, member));
}

void wording_add_who(struct buf *out, const Group *group)
{
    if (HAS(group, rank))
        buf_printf(out, "Rank %u", group->rank);
    else if (fits(group->ranks))
        buf_printf(out, "Ranks %s", group->ranks);
    else if (HAS(group, ranks))
        buf_printf(out, "%u ranks", group->count);
    else if (HAS(group, local_rank) && HAS(group, member))
        buf_printf(out, "Local rank %u of node %u", group->local_rank, group->member);
    else if (HAS(group, local_rank))
        buf_printf(out, "Local rank %u", group->local_rank);
    else if (HAS(group, member))
        buf_printf(out, "Node %u", group->member);
    else if (fits(group->members))
        buf_printf(out, "Nodes %s", group->members);
    else if (group->count > 1)
        buf_printf(out, "%u %s", group->count, HAS(group, members) ? "nodes" : "processes");
    else
        buf_puts(out, "A process");
    add_place(out, group);
}

static const char *phrase_for(Kind kind, bool is_several)
{
    const struct kind_facts *facts = kind_facts(kind);
    return is_several && facts->of_several ? facts->of_several : facts->of_one;
}

static void add_exit(struct buf *out, const Group *group)
{
    bool tells_signal = group->kind == KIND(KILLED) || group->kind == KIND(CRASH) ||
                        (kind_is_external(group->kind) && !HAS(group, line));
    if (tells_signal && HAS(group, signal)) {
        buf_puts(out, group->kind == KIND(KILLED) ? " by " : " with ");
        add_signal(out, group->signal);
    } else if (group->kind == KIND(UNKNOWN) && HAS(group, exit_code)) {
        buf_printf(out, " with code %d", group->exit_code);
    } else if (group->kind == KIND(UNKNOWN)) {
        buf_puts(out, " with an error");
    }
}

/* The length of a word such as "[/build/gloo/pair.cc:534] " or "/build/nccl/init.cpp:12", or 0. */
static size_t build_path_length(const char *word)
{
    size_t length = strcspn(word, " ");
    const char *slash = memrchr(word, '/', length);
    const char *dot = slash ? memchr(slash, '.', length - (size_t)(slash - word)) : NULL;
    bool is_source =
        dot && strchr("ch", dot[1]) && dot[1] && dot[strspn(dot + 1, "chpu") + 1] == ':';
    return is_source ? length : 0;
}

void wording_add_brief(struct buf *out, const char *line)
{
    AUTO_BUF struct buf brief = {0};
    for (const char *at = line; *at;) {
        size_t path = build_path_length(at), length = strcspn(at, " ");
        length += at[length] == ' ';
        const char *shown = !path ? at
                            : *at == '[' && at[path - 1] == ']'
                                ? at + length
                                : (char *)memrchr(at, '/', path) + 1;
        at += length;
        buf_add(&brief, shown, (size_t)(at - shown));
    }
    const char *text = buf_text(&brief), *end = NULL;
    for (const char *stop = text; brief.size > BRIEF_LINE_BYTES && (stop = strstr(stop, ". "));
         stop++)
        end = !end || stop - text < BRIEF_LINE_BYTES ? stop : end;
    size_t size = end ? (size_t)(end - text) : brief.size;
    buf_add(out, text,
            size > LONGEST_LINE_BYTES ? utf8_head_length(text, LONGEST_LINE_BYTES) : size);
    buf_puts(out, size > LONGEST_LINE_BYTES ? "..." : "");
}

void wording_add_sentence(struct buf *out, const Group *group, const char *remark)
{
    if (group->kind == KIND(MISMATCH) && HAS(group, line)) {
        buf_puts(out, "The ranks' collectives did not match");
    } else if (group->kind == KIND(NETWORK) && !HAS(group, members)) {
        buf_puts(out, "The network failed");
    } else {
        if (!kind_is_external(group->kind))
            wording_add_who(out, group);
        buf_printf(out, "%s%s", kind_is_external(group->kind) ? "" : " ",
                   phrase_for(group->kind, is_plural(group)));
    }
    add_exit(out, group);
    const char *words = HAS(group, line) ? group->line : remark;
    if (words)
        buf_puts(out, group->kind == KIND(EXCEPTION) ? " " : ": ");
    if (HAS(group, line))
        wording_add_brief(out, words);
    else
        buf_puts(out, words ? words : group->kind == KIND(EXCEPTION) ? " an exception" : "");
    while (strchr(": ", out->data[out->size - 1]))
        out->size--;
    if (out->data[out->size - 1] != '.')
        buf_putc(out, '.');
}

void wording_add_victims(struct buf *out, Group *const *groups, size_t count)
{
    bool has_begun = false;
    for (size_t i = 0; i < count; i++) {
        const Group *group = groups[i];
        if (group->role != ROLE(VICTIM))
            continue;
        const char *noun = HAS(group, ranks) ? "rank" : "node";
        if (has_begun)
            buf_printf(out, ", and %u ", group->count);
        else if (HAS(group, ranks) || HAS(group, members))
            buf_printf(out, " %u other %s%s ", group->count, noun, group->count > 1 ? "s" : "");
        else
            buf_printf(out, " %u other process%s ", group->count, group->count > 1 ? "es" : "");
        buf_printf(out, "%s%s", has_begun || group->kind == KIND(WAITING) ? "" : "then ",
                   phrase_for(group->kind, group->count > 1));
        has_begun = true;
    }
    buf_puts(out, has_begun ? "." : "");
}
