#include "exposition.h"

#include <math.h>
#include <stdbool.h>

void metric_family(struct exposition *out, const char *name, const char *help)
{
    const char *suffix = strrchr(name, '_');
    bool is_counter = suffix && strcmp(suffix, "_total") == 0;
    buf_printf(&out->text, "# HELP rollcall_%s %s\n# TYPE rollcall_%s %s\n", name, help, name,
               is_counter ? "counter" : "gauge");
    out->family = name;
}

static void add_label(struct buf *text, char separator, const char *name, const char *value)
{
    buf_printf(text, "%c%s=\"", separator, name);
    for (; *value; value++) {
        if (strchr("\\\"\n", *value))
            buf_putc(text, '\\');
        buf_putc(text, (char)(*value == '\n' ? 'n' : *value));
    }
    buf_putc(text, '"');
}

void metric_sample(struct exposition *out, double value, ...)
{
    struct buf *text = &out->text;
    buf_printf(text, "rollcall_%s", out->family);
    char separator = '{';
    va_list labels;
    va_start(labels, value);
    for (const char *name; (name = va_arg(labels, const char *)); separator = ',')
        add_label(text, separator, name, va_arg(labels, const char *));
    va_end(labels);
    if (out->job) {
        add_label(text, separator, "job_name", out->job);
        separator = ',';
    }
    buf_puts(text, separator == ',' ? "} " : " ");

    if (!isfinite(value))
        buf_puts(text, isnan(value) ? "NaN" : value < 0 ? "-Inf" : "+Inf");
    else if (value >= 0 && value < 1e15 && value == (double)(uint64_t)value)
        buf_add_uint(text, (uint64_t)value);
    else
        buf_add_double(text, value);
    buf_putc(text, '\n');
}

void metric_single(struct exposition *out, const char *name, double value, const char *help)
{
    metric_family(out, name, help);
    metric_sample(out, value, NULL);
}
