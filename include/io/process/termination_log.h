/* What `kubectl describe pod` shows of a container that has ended. */
#pragma once

/* Does nothing outside Kubernetes. */
void termination_log_write(const char *text);
