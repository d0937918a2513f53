/* Short names for the generated types, and the life cycle of a message in an arena. */
#pragma once

#include "rollcall/v1/snapshot.pb-c.h"

#include "base/arena.h"
#include "base/buf.h"
#include "base/error.h"

typedef Ray__Rpc__ExportTrainRunEventData RunRecord;
typedef Ray__Rpc__ExportTrainRunEventData__DashboardPanelMetadata Panel;
typedef Ray__Rpc__ExportTrainRunEventData__FrameworkVersionsEntry VersionEntry;
typedef Ray__Rpc__ExportTrainRunAttemptEventData AttemptRecord;
typedef Ray__Rpc__ExportTrainRunAttemptEventData__TrainResources Resources;
typedef Ray__Rpc__ExportTrainRunAttemptEventData__TrainWorker Worker;
typedef Rollcall__V1__Diagnosis Diagnosis;
typedef Rollcall__V1__HistoryEntry HistoryEntry;
typedef Rollcall__V1__Progress Progress;
typedef Rollcall__V1__Progress__Mark ProgressMark;
typedef Rollcall__V1__Progress__Metric Metric;
typedef Rollcall__V1__MetricSeries MetricSeries;
typedef Rollcall__V1__Supervision Lease;
typedef Rollcall__V1__Origin Origin;
typedef Rollcall__V1__Origin__LabelsEntry Label;
typedef Rollcall__V1__Collected Collected;
typedef Rollcall__V1__Collected__Source Source;
typedef Rollcall__V1__Push Push;
typedef Rollcall__V1__Snapshot Snapshot;

typedef ProtobufCMessageDescriptor MessageType;

#define RUN_TYPE (&ray__rpc__export_train_run_event_data__descriptor)
#define RUN_SUBTYPE(name) (&ray__rpc__export_train_run_event_data__##name##__descriptor)
#define ATTEMPT_TYPE (&ray__rpc__export_train_run_attempt_event_data__descriptor)
#define ATTEMPT_SUBTYPE(name) (&ray__rpc__export_train_run_attempt_event_data__##name##__descriptor)
#define OUR_TYPE(name) (&rollcall__v1__##name##__descriptor)

#define RUN_STATUS(name) RAY__RPC__EXPORT_TRAIN_RUN_EVENT_DATA__RUN_STATUS__##name
#define ATTEMPT_STATUS(name)                                                                       \
    RAY__RPC__EXPORT_TRAIN_RUN_ATTEMPT_EVENT_DATA__RUN_ATTEMPT_STATUS__##name
#define OUTCOME(name) ROLLCALL__V1__COLLECTED__OUTCOME__##name
#define WORKER_STATUS(name) RAY__RPC__EXPORT_TRAIN_RUN_ATTEMPT_EVENT_DATA__ACTOR_STATUS__##name

/* An optional field is the only member of the oneof maybe_FIELD. */
#define HAS(message, field) ((message)->maybe_##field##_case != 0)
#define TEXT_OR_NULL(message, field) (HAS(message, field) ? (message)->field : NULL)
#define SET_IF(message, field, present, value)                                                     \
    ((message)->field = (value),                                                                   \
     (message)->maybe_##field##_case =                                                             \
         (present) ? field_number_at(&(message)->base, &(message)->field) : 0)
#define SET(message, field, value) SET_IF(message, field, true, value)
#define SET_TEXT(message, field, text) SET_IF(message, field, (message)->field, (char *)(text))

uint32_t field_number_at(const ProtobufCMessage *message, const void *member);

__attribute__((returns_nonnull)) void *message_new(const MessageType *type, struct arena *arena);

/* For trusted bytes; codec_from_bytes() takes the others. NULL if they are malformed. */
void *message_unpack(const MessageType *type, const void *bytes, size_t size, struct arena *arena);

void message_pack(struct buf *out, const void *message);

/* A message with an arena of its own. A zeroed one holds none. */
struct kept {
    void *message;
    struct arena arena;
};

/* Replaces what it held with a copy of `message`, which may be NULL, or a part of what it held. */
void kept_set(struct kept *kept, const void *message);

/* Either may be NULL. */
bool messages_equal(const void *a, const void *b);
void *message_copy(const void *message, struct arena *arena);

/* NULL for 0, which Ray's enums keep for "unspecified". */
const char *enum_name(const ProtobufCEnumDescriptor *type, int value);

/* As enum_name(), in lower case. */
const char *enum_word(const ProtobufCEnumDescriptor *type, int value, struct arena *arena);

/* In either letter case. -1 if there is no such name. */
int enum_value(const ProtobufCEnumDescriptor *type, const char *name);
