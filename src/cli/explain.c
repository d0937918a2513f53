#include "logs/explain.h"

#include "base/text.h"
#include "cli.h"

int explain_main(struct options *options)
{
    struct explain_request request = {
        .paths = options->operands.items,
        .path_count = options->operands.count,
        .exit_code = options->exit_code,
        .as_json = text_equal(options->explain_format, "json"),
    };
    AUTO_BUF struct buf out = {0};
    struct error err;
    return explain_files(&out, &request, &err) ? print_and_exit(&out) : exit_with(&err);
}
