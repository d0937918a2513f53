#include "io/process/termination_log.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

/* The kubelet reads the end of a longer file, and ours says most at its start. */
enum { KUBELET_LIMIT = 4096 };

void termination_log_write(const char *text)
{
    const char *path = getenv(TERMINATION_LOG_VARIABLE);
    AUTO_CLOSE int fd = open(path ? path : USUAL_TERMINATION_LOG, O_WRONLY | O_APPEND | O_CLOEXEC);
    off_t used = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    if (used < 0 || used >= KUBELET_LIMIT - 1 || (used && !write_all(fd, "\n", 1)))
        return;
    write_all(fd, text, utf8_head_length(text, (size_t)(KUBELET_LIMIT - used - (used > 0))));
}
