/* The message that Kubernetes shows in a pod's status for a container that has ended. */
#pragma once

#define USUAL_TERMINATION_LOG "/dev/termination-log"
/* Names the file, where the container's terminationMessagePath is another. */
#define TERMINATION_LOG_VARIABLE "ROLLCALL_TERMINATION_LOG"

/* Adds to what the command wrote there. Does nothing outside a pod, where the file is missing. */
void termination_log_write(const char *text);
