#include "message.h"

#include "base/encoding.h"
#include "base/json_out.h"
#include "base/text.h"
#include "diagnosis/text.h"

#define ZERO_WIDTH_SPACE "\xE2\x80\x8B"

enum { LONGEST_PART = 1000 };

enum event_kind event_of(const struct told *told, const Diagnosis *diagnosis)
{
    bool is_same_attempt = diagnosis->attempt == told->attempt;
    if (diagnosis->attempt < told->attempt || (is_same_attempt && told->event == EVENT_FAILURE &&
                                               diagnosis->state != DIAGNOSIS_STATE(RUNNING)))
        return EVENT_NONE;
    if (diagnosis->state == DIAGNOSIS_STATE(FAILED))
        return diagnosis->is_final ? EVENT_FAILURE : EVENT_NONE;
    if (diagnosis->state == DIAGNOSIS_STATE(STALLED)) {
        enum event_kind event = diagnosis->cause ? EVENT_STALL : EVENT_UNNAMED_STALL;
        return is_same_attempt && (told->event == event || told->event == EVENT_STALL) ? EVENT_NONE
                                                                                       : event;
    }
    bool is_well = diagnosis->state == DIAGNOSIS_STATE(RUNNING) ||
                   diagnosis->state == DIAGNOSIS_STATE(SLOW) ||
                   diagnosis->state == DIAGNOSIS_STATE(FINISHED);
    return is_well && told->event && told->event != EVENT_RECOVERY ? EVENT_RECOVERY : EVENT_NONE;
}

/* Slack takes <...> for a mention or a link, and its imitators take @name and [...](...) too. */
static void add_inert(struct buf *out, const char *text)
{
    AUTO_FREE char *head = xstrndup(text, utf8_head_length(text, LONGEST_PART));
    AUTO_BUF struct buf printable = {0};
    buf_add_printable(&printable, head);
    for (const char *at = buf_text(&printable); *at; at++) {
        if (*at == '&' || *at == '<' || *at == '>')
            buf_puts(out, *at == '&' ? "&amp;" : *at == '<' ? "&lt;" : "&gt;");
        else
            buf_putc(out, *at);
        buf_puts(out, *at == '@' || (*at == ']' && at[1] == '(') ? ZERO_WIDTH_SPACE : "");
    }
}

static void add_text(struct buf *out, enum event_kind event, const struct job_news *news,
                     const char *link)
{
    buf_puts(out, "The job ");
    add_inert(out, news->namespace ? news->namespace : "");
    buf_puts(out, news->namespace ? "/" : "");
    add_inert(out, news->name);
    buf_printf(out, " %s, in attempt %llu.",
               event == EVENT_FAILURE && news->diagnosis->is_presumed ? "may have failed"
               : event == EVENT_FAILURE                               ? "has failed"
               : event == EVENT_RECOVERY                              ? "is running again"
                                                                      : "has stalled",
               (unsigned long long)news->diagnosis->attempt);
    AUTO_BUF struct buf advice = {0};
    diagnosis_advice_to_text(&advice, news->diagnosis);
    const char *lines[] = {event == EVENT_RECOVERY ? "" : news->diagnosis->summary,
                           buf_text(&advice), news->cost};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        buf_puts(out, *lines[i] ? "\n" : "");
        add_inert(out, lines[i]);
    }
    if (link)
        buf_printf(out, "\n%s", link);
}

void message_write(struct buf *out, enum event_kind event, const struct job_news *news,
                   const char *page)
{
    AUTO_BUF struct buf link = {0}, text = {0};
    if (page && news->run_id) {
        buf_printf(&link, "%s%s%s#run=", strstr(page, "://") ? "" : "http://", page,
                   page[strlen(page) - 1] == '/' ? "" : "/");
        percent_encode(&link, news->run_id, "");
    }
    json_out_open(out, '{');
    json_put_text(out, "event",
                  event == EVENT_FAILURE    ? "failure"
                  : event == EVENT_RECOVERY ? "recovery"
                                            : "stall");
    json_put_text(out, "job", news->name);
    json_put_text(out, "namespace", news->namespace);
    json_put_text(out, "url", link.size ? buf_text(&link) : NULL);
    json_out_key(out, "diagnosis");
    codec_to_json(out, &news->diagnosis->base, STYLE_RECORD);
    json_put_bool(out, "mrkdwn", false);
    add_text(&text, event, news, link.size ? buf_text(&link) : NULL);
    json_put_text(out, "text", buf_text(&text));
    out->size--;
}

void message_close(struct buf *out, size_t left_out)
{
    if (left_out)
        buf_printf(out, "\\n%zu other message%s left out, as too many came at once.", left_out,
                   left_out > 1 ? "s were" : " was");
    buf_puts(out, "\"}");
}
