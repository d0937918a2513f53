#include "io/process/termination_log.h"

#include <fcntl.h>

#include "base/file.h"

/* The kubelet reads the end of a longer file, and ours says most at its start. */
enum { KUBELET_LIMIT = 4096 };

void termination_log_write(const char *text)
{
    AUTO_CLOSE int fd = open("/dev/termination-log", O_WRONLY | O_TRUNC | O_CLOEXEC);
    if (fd >= 0)
        write_all(fd, text, strnlen(text, KUBELET_LIMIT));
}
