/*
 * A stand-in for NVML, with four GPUs. A test breaks one by making a file in $NVML_STATE: "xid" and
 * the others hold a GPU's number and a value, and while "hang" exists no call returns.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { TIMEOUT = 10, GPU_IS_LOST = 15 };

struct event {
    size_t device;
    unsigned long long type, xid;
};

struct field {
    unsigned id, scope;
    long long times[2];
    int type, status;
    unsigned value;
};

static const char *path_of(const char *name)
{
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("NVML_STATE"), name);
    return path;
}

/* A device is its number plus one. With 0 for it, any will do, and is filled in. */
static unsigned value_of(const char *name, size_t *device)
{
    while (access(path_of("hang"), F_OK) == 0)
        usleep(20000);
    FILE *file = fopen(path_of(name), "r");
    char text[32] = "", *rest;
    if (!file)
        return 0;
    size_t gpu = strtoul(fgets(text, sizeof text, file) ? text : "", &rest, 10);
    fclose(file);
    *device = *device ? *device : gpu + 1;
    return *device == gpu + 1 ? (unsigned)strtoul(rest, NULL, 0) : 0;
}

/* Nothing links against these, so each is declared where it is defined. */
#define CALL(name, ...)                                                                            \
    int nvml##name(__VA_ARGS__);                                                                   \
    int nvml##name(__VA_ARGS__)

CALL(Init_v2, void)
{
    return 0;
}

CALL(DeviceGetCount_v2, unsigned *count)
{
    *count = 4;
    return 0;
}

CALL(DeviceGetHandleByIndex_v2, unsigned index, size_t *device)
{
    *device = index + 1;
    return 0;
}

CALL(DeviceGetName, size_t device, char *text, unsigned size)
{
    return snprintf(text, size, "NVIDIA H100 80GB HBM3") < 0 || !device;
}

CALL(DeviceGetMemoryInfo, size_t device, unsigned long long total_free_used[3])
{
    total_free_used[2] = (unsigned long long)value_of("used_mib", &device) << 20;
    return 0;
}

CALL(EventSetCreate, size_t *events)
{
    *events = 1;
    return 0;
}

CALL(EventSetWait_v2, size_t events, struct event *event, unsigned milliseconds)
{
    *event = (struct event){0};
    event->xid = value_of("xid", &event->device);
    if (event->xid)
        return unlink(path_of("xid")) || !events;
    fclose(fopen(path_of("watched"), "w"));
    usleep(milliseconds * 100);
    return TIMEOUT;
}

CALL(DeviceGetCurrentClocksThrottleReasons, size_t device, unsigned long long *reasons)
{
    *reasons = value_of("throttle", &device);
    return value_of("lost", &device) ? GPU_IS_LOST : 0;
}

CALL(DeviceGetTotalEccErrors, size_t device, int type, int counter, unsigned long long *count)
{
    *count = type == 1 && counter == 0 ? value_of("ecc", &device) : 0;
    return 0;
}

CALL(DeviceGetNvLinkState, size_t device, unsigned link, unsigned *is_up)
{
    *is_up = link < 4 && link + 1 != value_of("nvlink", &device);
    return 0;
}

CALL(DeviceGetFieldValues, size_t device, int count, struct field *field)
{
    field->value = count == 1 && field->id == 230 ? value_of("recovery", &device) : 0;
    return 0;
}
