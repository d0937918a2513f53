from rollcall.v1 import train_state_pb2 as _train_state_pb2
from rollcall.v1 import diagnosis_pb2 as _diagnosis_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Collected(_message.Message):
    __slots__ = ["failed_attempt_id", "failure_kind", "failure_ns", "members_left", "outcome", "outcome_ns", "presumed_ended_ns", "sources"]
    class Outcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class Source(_message.Message):
        __slots__ = ["attempt_offset", "began_ns", "earlier_attempts", "id", "run_start_ns", "sequence"]
        ATTEMPT_OFFSET_FIELD_NUMBER: _ClassVar[int]
        BEGAN_NS_FIELD_NUMBER: _ClassVar[int]
        EARLIER_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
        ID_FIELD_NUMBER: _ClassVar[int]
        RUN_START_NS_FIELD_NUMBER: _ClassVar[int]
        SEQUENCE_FIELD_NUMBER: _ClassVar[int]
        attempt_offset: int
        began_ns: int
        earlier_attempts: int
        id: int
        run_start_ns: int
        sequence: int
        def __init__(self, id: _Optional[int] = ..., began_ns: _Optional[int] = ..., sequence: _Optional[int] = ..., run_start_ns: _Optional[int] = ..., attempt_offset: _Optional[int] = ..., earlier_attempts: _Optional[int] = ...) -> None: ...
    FAILED: Collected.Outcome
    FAILED_ATTEMPT_ID_FIELD_NUMBER: _ClassVar[int]
    FAILURE_KIND_FIELD_NUMBER: _ClassVar[int]
    FAILURE_NS_FIELD_NUMBER: _ClassVar[int]
    FINISHED: Collected.Outcome
    MEMBERS_LEFT_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_NS_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_UNSPECIFIED: Collected.Outcome
    PRESUMED_ENDED_NS_FIELD_NUMBER: _ClassVar[int]
    SILENT: Collected.Outcome
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    STOPPED: Collected.Outcome
    failed_attempt_id: str
    failure_kind: _diagnosis_pb2.Kind
    failure_ns: int
    members_left: _containers.RepeatedScalarFieldContainer[int]
    outcome: Collected.Outcome
    outcome_ns: int
    presumed_ended_ns: int
    sources: _containers.RepeatedCompositeFieldContainer[Collected.Source]
    def __init__(self, sources: _Optional[_Iterable[_Union[Collected.Source, _Mapping]]] = ..., presumed_ended_ns: _Optional[int] = ..., outcome: _Optional[_Union[Collected.Outcome, str]] = ..., outcome_ns: _Optional[int] = ..., failure_ns: _Optional[int] = ..., failure_kind: _Optional[_Union[_diagnosis_pb2.Kind, str]] = ..., failed_attempt_id: _Optional[str] = ..., members_left: _Optional[_Iterable[int]] = ...) -> None: ...

class HistoryEntry(_message.Message):
    __slots__ = ["attempt_id", "event_id", "run_id", "status", "status_detail", "time_ns"]
    ATTEMPT_ID_FIELD_NUMBER: _ClassVar[int]
    EVENT_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    STATUS_DETAIL_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    TIME_NS_FIELD_NUMBER: _ClassVar[int]
    attempt_id: str
    event_id: str
    run_id: str
    status: str
    status_detail: str
    time_ns: int
    def __init__(self, run_id: _Optional[str] = ..., time_ns: _Optional[int] = ..., attempt_id: _Optional[str] = ..., status: _Optional[str] = ..., status_detail: _Optional[str] = ..., event_id: _Optional[str] = ...) -> None: ...

class MetricSeries(_message.Message):
    __slots__ = ["name", "run_id", "step", "time_ns", "value"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    TIME_NS_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    run_id: str
    step: _containers.RepeatedScalarFieldContainer[int]
    time_ns: _containers.RepeatedScalarFieldContainer[int]
    value: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, run_id: _Optional[str] = ..., name: _Optional[str] = ..., time_ns: _Optional[_Iterable[int]] = ..., step: _Optional[_Iterable[int]] = ..., value: _Optional[_Iterable[float]] = ...) -> None: ...

class Origin(_message.Message):
    __slots__ = ["collected", "labels", "namespace_name", "run_id"]
    class LabelsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    COLLECTED_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    NAMESPACE_NAME_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    collected: Collected
    labels: _containers.ScalarMap[str, str]
    namespace_name: str
    run_id: str
    def __init__(self, run_id: _Optional[str] = ..., namespace_name: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., collected: _Optional[_Union[Collected, _Mapping]] = ...) -> None: ...

class Progress(_message.Message):
    __slots__ = ["metrics", "newer_mark", "older_mark", "percent", "run_id", "seconds_left", "slowest_rank", "step", "steps_per_second", "total_steps", "updated_ns"]
    class Mark(_message.Message):
        __slots__ = ["step", "time_ns"]
        STEP_FIELD_NUMBER: _ClassVar[int]
        TIME_NS_FIELD_NUMBER: _ClassVar[int]
        step: int
        time_ns: int
        def __init__(self, step: _Optional[int] = ..., time_ns: _Optional[int] = ...) -> None: ...
    class Metric(_message.Message):
        __slots__ = ["name", "samples", "step", "text", "time_ns", "value"]
        NAME_FIELD_NUMBER: _ClassVar[int]
        SAMPLES_FIELD_NUMBER: _ClassVar[int]
        STEP_FIELD_NUMBER: _ClassVar[int]
        TEXT_FIELD_NUMBER: _ClassVar[int]
        TIME_NS_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        name: str
        samples: int
        step: int
        text: str
        time_ns: int
        value: float
        def __init__(self, name: _Optional[str] = ..., value: _Optional[float] = ..., text: _Optional[str] = ..., samples: _Optional[int] = ..., step: _Optional[int] = ..., time_ns: _Optional[int] = ...) -> None: ...
    METRICS_FIELD_NUMBER: _ClassVar[int]
    NEWER_MARK_FIELD_NUMBER: _ClassVar[int]
    OLDER_MARK_FIELD_NUMBER: _ClassVar[int]
    PERCENT_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    SECONDS_LEFT_FIELD_NUMBER: _ClassVar[int]
    SLOWEST_RANK_FIELD_NUMBER: _ClassVar[int]
    STEPS_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    TOTAL_STEPS_FIELD_NUMBER: _ClassVar[int]
    UPDATED_NS_FIELD_NUMBER: _ClassVar[int]
    metrics: _containers.RepeatedCompositeFieldContainer[Progress.Metric]
    newer_mark: Progress.Mark
    older_mark: Progress.Mark
    percent: float
    run_id: str
    seconds_left: float
    slowest_rank: int
    step: int
    steps_per_second: float
    total_steps: int
    updated_ns: int
    def __init__(self, run_id: _Optional[str] = ..., updated_ns: _Optional[int] = ..., step: _Optional[int] = ..., total_steps: _Optional[int] = ..., percent: _Optional[float] = ..., steps_per_second: _Optional[float] = ..., seconds_left: _Optional[float] = ..., metrics: _Optional[_Iterable[_Union[Progress.Metric, _Mapping]]] = ..., older_mark: _Optional[_Union[Progress.Mark, _Mapping]] = ..., newer_mark: _Optional[_Union[Progress.Mark, _Mapping]] = ..., slowest_rank: _Optional[int] = ...) -> None: ...

class Push(_message.Message):
    __slots__ = ["base_sequence", "continues_attempts", "farewell_of", "interval_ns", "is_verdict", "members_left", "run_id", "sequence", "source", "source_began_ns", "stands_alone"]
    BASE_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    CONTINUES_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    FAREWELL_OF_FIELD_NUMBER: _ClassVar[int]
    INTERVAL_NS_FIELD_NUMBER: _ClassVar[int]
    IS_VERDICT_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_LEFT_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    SOURCE_BEGAN_NS_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    STANDS_ALONE_FIELD_NUMBER: _ClassVar[int]
    base_sequence: int
    continues_attempts: bool
    farewell_of: int
    interval_ns: int
    is_verdict: bool
    members_left: _containers.RepeatedScalarFieldContainer[int]
    run_id: str
    sequence: int
    source: int
    source_began_ns: int
    stands_alone: bool
    def __init__(self, run_id: _Optional[str] = ..., source: _Optional[int] = ..., source_began_ns: _Optional[int] = ..., sequence: _Optional[int] = ..., base_sequence: _Optional[int] = ..., interval_ns: _Optional[int] = ..., continues_attempts: bool = ..., is_verdict: bool = ..., stands_alone: bool = ..., members_left: _Optional[_Iterable[int]] = ..., farewell_of: _Optional[int] = ...) -> None: ...

class Snapshot(_message.Message):
    __slots__ = ["attempts", "diagnoses", "format_version", "history", "origins", "progress", "push", "record_count", "revision", "runs", "series", "supervision", "taken_at_ns"]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSES_FIELD_NUMBER: _ClassVar[int]
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    ORIGINS_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    PUSH_FIELD_NUMBER: _ClassVar[int]
    RECORD_COUNT_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    SERIES_FIELD_NUMBER: _ClassVar[int]
    SUPERVISION_FIELD_NUMBER: _ClassVar[int]
    TAKEN_AT_NS_FIELD_NUMBER: _ClassVar[int]
    attempts: _containers.RepeatedCompositeFieldContainer[_train_state_pb2.ExportTrainRunAttemptEventData]
    diagnoses: _containers.RepeatedCompositeFieldContainer[_diagnosis_pb2.Diagnosis]
    format_version: int
    history: _containers.RepeatedCompositeFieldContainer[HistoryEntry]
    origins: _containers.RepeatedCompositeFieldContainer[Origin]
    progress: _containers.RepeatedCompositeFieldContainer[Progress]
    push: Push
    record_count: int
    revision: int
    runs: _containers.RepeatedCompositeFieldContainer[_train_state_pb2.ExportTrainRunEventData]
    series: _containers.RepeatedCompositeFieldContainer[MetricSeries]
    supervision: _containers.RepeatedCompositeFieldContainer[Supervision]
    taken_at_ns: int
    def __init__(self, format_version: _Optional[int] = ..., revision: _Optional[int] = ..., taken_at_ns: _Optional[int] = ..., runs: _Optional[_Iterable[_Union[_train_state_pb2.ExportTrainRunEventData, _Mapping]]] = ..., attempts: _Optional[_Iterable[_Union[_train_state_pb2.ExportTrainRunAttemptEventData, _Mapping]]] = ..., history: _Optional[_Iterable[_Union[HistoryEntry, _Mapping]]] = ..., progress: _Optional[_Iterable[_Union[Progress, _Mapping]]] = ..., series: _Optional[_Iterable[_Union[MetricSeries, _Mapping]]] = ..., supervision: _Optional[_Iterable[_Union[Supervision, _Mapping]]] = ..., diagnoses: _Optional[_Iterable[_Union[_diagnosis_pb2.Diagnosis, _Mapping]]] = ..., origins: _Optional[_Iterable[_Union[Origin, _Mapping]]] = ..., record_count: _Optional[int] = ..., push: _Optional[_Union[Push, _Mapping]] = ...) -> None: ...

class Supervision(_message.Message):
    __slots__ = ["followed", "lease_ns", "run_id"]
    FOLLOWED_FIELD_NUMBER: _ClassVar[int]
    LEASE_NS_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    followed: bool
    lease_ns: int
    run_id: str
    def __init__(self, run_id: _Optional[str] = ..., lease_ns: _Optional[int] = ..., followed: bool = ...) -> None: ...
