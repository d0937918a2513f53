#include <stdlib.h>
#include <sys/stat.h>

#include "base/destination.h"
#include "base/file.h"
#include "base/limits.h"
#include "cli.h"

int install_main(struct options *options)
{
    const char *directory = options->operands.items[0];
    const char *path = arena_printf(&options->arena, "%s/rollcall", directory);
    AUTO_BUF struct buf binary = {0};
    struct error err;
    umask(022); /* the container that runs it may be another user's */
                /* Replacing, not overwriting, works even while an earlier copy is running. */
    bool installed = make_directories(directory, 0755, &err) &&
                     file_read("/proc/self/exe", 1024 * MIB, &binary, &err) &&
                     destination_replace(path, binary.data, binary.size, 0755, &err);
    return installed ? EXIT_SUCCESS : exit_with(&err);
}
