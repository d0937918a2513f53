from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

COLLECTIVE_TIMEOUT: Kind
CRASH: Kind
DESCRIPTOR: _descriptor.FileDescriptor
DIFFERS: Kind
DISK: Kind
EXCEPTION: Kind
EXITED_EARLY: Kind
GPU_FAULT: Kind
GPU_OUT_OF_MEMORY: Kind
HANG: Kind
HOST_OUT_OF_MEMORY: Kind
KILLED: Kind
KIND_UNSPECIFIED: Kind
MISMATCH: Kind
NETWORK: Kind
NEVER_CAME: Kind
PEER_LOST: Kind
PREEMPTED: Kind
SLOW: Kind
STOPPED_BY_LAUNCHER: Kind
SUSPENDED: Kind
TIME_LIMIT: Kind
UNKNOWN: Kind
VANISHED: Kind
WAITING: Kind

class Advice(_message.Message):
    __slots__ = ["action", "why"]
    class Action(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    ACTION_FIELD_NUMBER: _ClassVar[int]
    ACTION_UNSPECIFIED: Advice.Action
    FIX: Advice.Action
    REPLACE_NODE: Advice.Action
    RETRY: Advice.Action
    WHY_FIELD_NUMBER: _ClassVar[int]
    action: Advice.Action
    why: str
    def __init__(self, action: _Optional[_Union[Advice.Action, str]] = ..., why: _Optional[str] = ...) -> None: ...

class Diagnosis(_message.Message):
    __slots__ = ["advice", "attempt", "attempt_id", "cause", "confidence", "is_final", "is_presumed", "job", "notes", "others", "reporter", "run_id", "state", "step", "summary", "timing"]
    class Confidence(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    ADVICE_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_ID_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_UNSPECIFIED: Diagnosis.Confidence
    FAILED: Diagnosis.State
    FINISHED: Diagnosis.State
    IS_FINAL_FIELD_NUMBER: _ClassVar[int]
    IS_PRESUMED_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    LIKELY: Diagnosis.Confidence
    NOTES_FIELD_NUMBER: _ClassVar[int]
    OTHERS_FIELD_NUMBER: _ClassVar[int]
    PROVEN: Diagnosis.Confidence
    REPORTER_FIELD_NUMBER: _ClassVar[int]
    RUNNING: Diagnosis.State
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    SLOW: Diagnosis.State
    STALLED: Diagnosis.State
    STARTING: Diagnosis.State
    STATE_FIELD_NUMBER: _ClassVar[int]
    STATE_UNSPECIFIED: Diagnosis.State
    STEP_FIELD_NUMBER: _ClassVar[int]
    STOPPED: Diagnosis.State
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    TIMING_FIELD_NUMBER: _ClassVar[int]
    advice: Advice
    attempt: int
    attempt_id: str
    cause: Group
    confidence: Diagnosis.Confidence
    is_final: bool
    is_presumed: bool
    job: str
    notes: _containers.RepeatedCompositeFieldContainer[Note]
    others: _containers.RepeatedCompositeFieldContainer[Group]
    reporter: int
    run_id: str
    state: Diagnosis.State
    step: int
    summary: str
    timing: Timing
    def __init__(self, job: _Optional[str] = ..., attempt: _Optional[int] = ..., state: _Optional[_Union[Diagnosis.State, str]] = ..., is_final: bool = ..., summary: _Optional[str] = ..., cause: _Optional[_Union[Group, _Mapping]] = ..., confidence: _Optional[_Union[Diagnosis.Confidence, str]] = ..., others: _Optional[_Iterable[_Union[Group, _Mapping]]] = ..., reporter: _Optional[int] = ..., notes: _Optional[_Iterable[_Union[Note, _Mapping]]] = ..., is_presumed: bool = ..., advice: _Optional[_Union[Advice, _Mapping]] = ..., step: _Optional[int] = ..., run_id: _Optional[str] = ..., attempt_id: _Optional[str] = ..., timing: _Optional[_Union[Timing, _Mapping]] = ...) -> None: ...

class Difference(_message.Message):
    __slots__ = ["majority", "may_be_cause", "text"]
    MAJORITY_FIELD_NUMBER: _ClassVar[int]
    MAY_BE_CAUSE_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    majority: int
    may_be_cause: bool
    text: str
    def __init__(self, text: _Optional[str] = ..., majority: _Optional[int] = ..., may_be_cause: bool = ...) -> None: ...

class Evidence(_message.Message):
    __slots__ = ["command", "differences", "ended_ns", "exit_code", "findings", "flaws", "hardware", "has_no_counts", "has_recovered", "has_too_many_processes", "host", "is_at_time_limit", "is_out_of_reach", "is_own_world", "is_presumed", "is_survivor", "last_output", "links", "machine", "member", "memory_bytes", "memory_limit_bytes", "never_started", "node", "oom_kill_ns", "outside_signal", "outside_signal_ns", "processes", "rank", "recovered_from", "remark", "sent_ns", "signal", "source", "status", "stopped_ns", "verdict", "versions", "why_alone"]
    class Status(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    ALIVE: Evidence.Status
    AT_BARRIER: Evidence.Status
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    DEPARTED: Evidence.Status
    DIFFERENCES_FIELD_NUMBER: _ClassVar[int]
    ENDED: Evidence.Status
    ENDED_NS_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    FLAWS_FIELD_NUMBER: _ClassVar[int]
    GONE: Evidence.Status
    HARDWARE_FIELD_NUMBER: _ClassVar[int]
    HAS_NO_COUNTS_FIELD_NUMBER: _ClassVar[int]
    HAS_RECOVERED_FIELD_NUMBER: _ClassVar[int]
    HAS_TOO_MANY_PROCESSES_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    IS_AT_TIME_LIMIT_FIELD_NUMBER: _ClassVar[int]
    IS_OUT_OF_REACH_FIELD_NUMBER: _ClassVar[int]
    IS_OWN_WORLD_FIELD_NUMBER: _ClassVar[int]
    IS_PRESUMED_FIELD_NUMBER: _ClassVar[int]
    IS_SURVIVOR_FIELD_NUMBER: _ClassVar[int]
    LAST_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    LINKS_FIELD_NUMBER: _ClassVar[int]
    LOGGED: Evidence.Status
    MACHINE_FIELD_NUMBER: _ClassVar[int]
    MEMBER_FIELD_NUMBER: _ClassVar[int]
    MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    MEMORY_LIMIT_BYTES_FIELD_NUMBER: _ClassVar[int]
    NEVER_STARTED_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    NOT_READY: Evidence.Status
    OOM_KILL_NS_FIELD_NUMBER: _ClassVar[int]
    OUTSIDE_SIGNAL_FIELD_NUMBER: _ClassVar[int]
    OUTSIDE_SIGNAL_NS_FIELD_NUMBER: _ClassVar[int]
    PROCESSES_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    RECOVERED_FROM_FIELD_NUMBER: _ClassVar[int]
    REMARK_FIELD_NUMBER: _ClassVar[int]
    SENT_NS_FIELD_NUMBER: _ClassVar[int]
    SIGNAL_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    STOPPED_NS_FIELD_NUMBER: _ClassVar[int]
    UNSEEN: Evidence.Status
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    WHY_ALONE_FIELD_NUMBER: _ClassVar[int]
    command: int
    differences: _containers.RepeatedCompositeFieldContainer[Difference]
    ended_ns: int
    exit_code: int
    findings: _containers.RepeatedCompositeFieldContainer[Finding]
    flaws: _containers.RepeatedScalarFieldContainer[str]
    hardware: Hardware
    has_no_counts: bool
    has_recovered: bool
    has_too_many_processes: bool
    host: str
    is_at_time_limit: bool
    is_out_of_reach: bool
    is_own_world: bool
    is_presumed: bool
    is_survivor: bool
    last_output: str
    links: _containers.RepeatedCompositeFieldContainer[Link]
    machine: int
    member: int
    memory_bytes: int
    memory_limit_bytes: int
    never_started: bool
    node: str
    oom_kill_ns: int
    outside_signal: int
    outside_signal_ns: int
    processes: _containers.RepeatedCompositeFieldContainer[Process]
    rank: int
    recovered_from: Finding
    remark: str
    sent_ns: int
    signal: int
    source: str
    status: Evidence.Status
    stopped_ns: int
    verdict: Diagnosis
    versions: _containers.RepeatedCompositeFieldContainer[FrameworkVersion]
    why_alone: str
    def __init__(self, command: _Optional[int] = ..., sent_ns: _Optional[int] = ..., findings: _Optional[_Iterable[_Union[Finding, _Mapping]]] = ..., processes: _Optional[_Iterable[_Union[Process, _Mapping]]] = ..., outside_signal: _Optional[int] = ..., outside_signal_ns: _Optional[int] = ..., is_at_time_limit: bool = ..., stopped_ns: _Optional[int] = ..., oom_kill_ns: _Optional[int] = ..., memory_bytes: _Optional[int] = ..., memory_limit_bytes: _Optional[int] = ..., versions: _Optional[_Iterable[_Union[FrameworkVersion, _Mapping]]] = ..., has_no_counts: bool = ..., is_own_world: bool = ..., has_recovered: bool = ..., recovered_from: _Optional[_Union[Finding, _Mapping]] = ..., hardware: _Optional[_Union[Hardware, _Mapping]] = ..., status: _Optional[_Union[Evidence.Status, str]] = ..., member: _Optional[int] = ..., rank: _Optional[int] = ..., host: _Optional[str] = ..., node: _Optional[str] = ..., source: _Optional[str] = ..., exit_code: _Optional[int] = ..., signal: _Optional[int] = ..., ended_ns: _Optional[int] = ..., last_output: _Optional[str] = ..., remark: _Optional[str] = ..., never_started: bool = ..., is_survivor: bool = ..., is_presumed: bool = ..., is_out_of_reach: bool = ..., why_alone: _Optional[str] = ..., verdict: _Optional[_Union[Diagnosis, _Mapping]] = ..., has_too_many_processes: bool = ..., differences: _Optional[_Iterable[_Union[Difference, _Mapping]]] = ..., flaws: _Optional[_Iterable[str]] = ..., machine: _Optional[int] = ..., links: _Optional[_Iterable[_Union[Link, _Mapping]]] = ...) -> None: ...

class Exit(_message.Message):
    __slots__ = ["chain", "code", "is_last", "is_piped", "variables"]
    class Link(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class Raised(_message.Message):
        __slots__ = ["is_peers", "link", "stack", "text"]
        IS_PEERS_FIELD_NUMBER: _ClassVar[int]
        LINK_FIELD_NUMBER: _ClassVar[int]
        STACK_FIELD_NUMBER: _ClassVar[int]
        TEXT_FIELD_NUMBER: _ClassVar[int]
        is_peers: bool
        link: Exit.Link
        stack: _containers.RepeatedScalarFieldContainer[str]
        text: str
        def __init__(self, text: _Optional[str] = ..., stack: _Optional[_Iterable[str]] = ..., link: _Optional[_Union[Exit.Link, str]] = ..., is_peers: bool = ...) -> None: ...
    CAUSE: Exit.Link
    CHAIN_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    HANDLED: Exit.Link
    IS_LAST_FIELD_NUMBER: _ClassVar[int]
    IS_PIPED_FIELD_NUMBER: _ClassVar[int]
    LINK_UNSPECIFIED: Exit.Link
    REPLACED: Exit.Link
    VARIABLES_FIELD_NUMBER: _ClassVar[int]
    chain: _containers.RepeatedCompositeFieldContainer[Exit.Raised]
    code: int
    is_last: bool
    is_piped: bool
    variables: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, code: _Optional[int] = ..., chain: _Optional[_Iterable[_Union[Exit.Raised, _Mapping]]] = ..., is_last: bool = ..., variables: _Optional[_Iterable[str]] = ..., is_piped: bool = ...) -> None: ...

class Finding(_message.Message):
    __slots__ = ["collective", "ended_work", "exit_code", "has_ended", "has_watchdogs_rank", "host", "is_inferred", "is_reaction", "is_seen_inside", "is_trap", "kind", "later_kind", "likeness", "line", "local_rank", "output", "pid", "position", "process", "rank", "signal", "stack", "task", "time_ns", "was_survived"]
    COLLECTIVE_FIELD_NUMBER: _ClassVar[int]
    ENDED_WORK_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    HAS_ENDED_FIELD_NUMBER: _ClassVar[int]
    HAS_WATCHDOGS_RANK_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    IS_INFERRED_FIELD_NUMBER: _ClassVar[int]
    IS_REACTION_FIELD_NUMBER: _ClassVar[int]
    IS_SEEN_INSIDE_FIELD_NUMBER: _ClassVar[int]
    IS_TRAP_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    LATER_KIND_FIELD_NUMBER: _ClassVar[int]
    LIKENESS_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    LOCAL_RANK_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    PID_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    PROCESS_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    SIGNAL_FIELD_NUMBER: _ClassVar[int]
    STACK_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    TIME_NS_FIELD_NUMBER: _ClassVar[int]
    WAS_SURVIVED_FIELD_NUMBER: _ClassVar[int]
    collective: GroupCount
    ended_work: bool
    exit_code: int
    has_ended: bool
    has_watchdogs_rank: bool
    host: str
    is_inferred: bool
    is_reaction: bool
    is_seen_inside: bool
    is_trap: bool
    kind: Kind
    later_kind: Kind
    likeness: int
    line: str
    local_rank: int
    output: str
    pid: int
    position: int
    process: int
    rank: int
    signal: int
    stack: _containers.RepeatedScalarFieldContainer[str]
    task: int
    time_ns: int
    was_survived: bool
    def __init__(self, kind: _Optional[_Union[Kind, str]] = ..., rank: _Optional[int] = ..., local_rank: _Optional[int] = ..., task: _Optional[int] = ..., pid: _Optional[int] = ..., host: _Optional[str] = ..., process: _Optional[int] = ..., has_ended: bool = ..., exit_code: _Optional[int] = ..., signal: _Optional[int] = ..., is_reaction: bool = ..., is_seen_inside: bool = ..., ended_work: bool = ..., is_inferred: bool = ..., has_watchdogs_rank: bool = ..., is_trap: bool = ..., collective: _Optional[_Union[GroupCount, _Mapping]] = ..., was_survived: bool = ..., later_kind: _Optional[_Union[Kind, str]] = ..., time_ns: _Optional[int] = ..., position: _Optional[int] = ..., line: _Optional[str] = ..., likeness: _Optional[int] = ..., stack: _Optional[_Iterable[str]] = ..., output: _Optional[str] = ...) -> None: ...

class FrameworkVersion(_message.Message):
    __slots__ = ["name", "version"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: str
    def __init__(self, name: _Optional[str] = ..., version: _Optional[str] = ...) -> None: ...

class Group(_message.Message):
    __slots__ = ["count", "evidence", "exit_code", "host", "kind", "line", "local_rank", "member", "members", "node", "output", "pid", "rank", "ranks", "role", "signal", "stack", "time_ns"]
    class Role(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    CAUSE: Group.Role
    COUNT_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    EXTERNAL: Group.Role
    HOST_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    LOCAL_RANK_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    MEMBER_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    PID_FIELD_NUMBER: _ClassVar[int]
    RANKS_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    ROLE_UNSPECIFIED: Group.Role
    SIGNAL_FIELD_NUMBER: _ClassVar[int]
    STACK_FIELD_NUMBER: _ClassVar[int]
    TIME_NS_FIELD_NUMBER: _ClassVar[int]
    VICTIM: Group.Role
    count: int
    evidence: _containers.RepeatedScalarFieldContainer[str]
    exit_code: int
    host: str
    kind: Kind
    line: str
    local_rank: int
    member: int
    members: str
    node: str
    output: str
    pid: int
    rank: int
    ranks: str
    role: Group.Role
    signal: int
    stack: _containers.RepeatedScalarFieldContainer[str]
    time_ns: int
    def __init__(self, role: _Optional[_Union[Group.Role, str]] = ..., kind: _Optional[_Union[Kind, str]] = ..., count: _Optional[int] = ..., ranks: _Optional[str] = ..., members: _Optional[str] = ..., rank: _Optional[int] = ..., member: _Optional[int] = ..., local_rank: _Optional[int] = ..., host: _Optional[str] = ..., node: _Optional[str] = ..., pid: _Optional[int] = ..., time_ns: _Optional[int] = ..., exit_code: _Optional[int] = ..., signal: _Optional[int] = ..., line: _Optional[str] = ..., evidence: _Optional[_Iterable[str]] = ..., stack: _Optional[_Iterable[str]] = ..., output: _Optional[str] = ...) -> None: ...

class GroupCount(_message.Message):
    __slots__ = ["count", "is_latest", "is_waiting", "name", "operation"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    IS_LATEST_FIELD_NUMBER: _ClassVar[int]
    IS_WAITING_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OPERATION_FIELD_NUMBER: _ClassVar[int]
    count: int
    is_latest: bool
    is_waiting: bool
    name: str
    operation: str
    def __init__(self, name: _Optional[str] = ..., count: _Optional[int] = ..., is_waiting: bool = ..., operation: _Optional[str] = ..., is_latest: bool = ...) -> None: ...

class Hardware(_message.Message):
    __slots__ = ["faults", "gpu_count", "gpu_model", "holds_memory", "is_driver_silent", "is_unwatched"]
    class Severity(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class Fault(_message.Message):
        __slots__ = ["gpu", "is_from_start", "part", "severity", "text", "time_ns"]
        GPU_FIELD_NUMBER: _ClassVar[int]
        IS_FROM_START_FIELD_NUMBER: _ClassVar[int]
        PART_FIELD_NUMBER: _ClassVar[int]
        SEVERITY_FIELD_NUMBER: _ClassVar[int]
        TEXT_FIELD_NUMBER: _ClassVar[int]
        TIME_NS_FIELD_NUMBER: _ClassVar[int]
        gpu: int
        is_from_start: bool
        part: str
        severity: Hardware.Severity
        text: str
        time_ns: int
        def __init__(self, part: _Optional[str] = ..., text: _Optional[str] = ..., severity: _Optional[_Union[Hardware.Severity, str]] = ..., gpu: _Optional[int] = ..., time_ns: _Optional[int] = ..., is_from_start: bool = ...) -> None: ...
    FAILED: Hardware.Severity
    FAULTS_FIELD_NUMBER: _ClassVar[int]
    GPU_COUNT_FIELD_NUMBER: _ClassVar[int]
    GPU_MODEL_FIELD_NUMBER: _ClassVar[int]
    HOLDS_MEMORY_FIELD_NUMBER: _ClassVar[int]
    IS_DRIVER_SILENT_FIELD_NUMBER: _ClassVar[int]
    IS_UNWATCHED_FIELD_NUMBER: _ClassVar[int]
    LINK: Hardware.Severity
    SEVERITY_UNSPECIFIED: Hardware.Severity
    THROTTLED: Hardware.Severity
    faults: _containers.RepeatedCompositeFieldContainer[Hardware.Fault]
    gpu_count: int
    gpu_model: str
    holds_memory: bool
    is_driver_silent: bool
    is_unwatched: bool
    def __init__(self, gpu_count: _Optional[int] = ..., gpu_model: _Optional[str] = ..., faults: _Optional[_Iterable[_Union[Hardware.Fault, _Mapping]]] = ..., is_driver_silent: bool = ..., is_unwatched: bool = ..., holds_memory: bool = ...) -> None: ...

class JobRecord(_message.Message):
    __slots__ = ["address", "aliases", "array_task", "attempts", "given_name", "has_derived_token", "has_ended", "host", "job", "job_uid", "port", "seen_ns", "started_ns"]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    ALIASES_FIELD_NUMBER: _ClassVar[int]
    ARRAY_TASK_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    GIVEN_NAME_FIELD_NUMBER: _ClassVar[int]
    HAS_DERIVED_TOKEN_FIELD_NUMBER: _ClassVar[int]
    HAS_ENDED_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    JOB_UID_FIELD_NUMBER: _ClassVar[int]
    PORT_FIELD_NUMBER: _ClassVar[int]
    SEEN_NS_FIELD_NUMBER: _ClassVar[int]
    STARTED_NS_FIELD_NUMBER: _ClassVar[int]
    address: str
    aliases: _containers.RepeatedScalarFieldContainer[str]
    array_task: str
    attempts: _containers.RepeatedCompositeFieldContainer[Diagnosis]
    given_name: str
    has_derived_token: bool
    has_ended: bool
    host: str
    job: str
    job_uid: str
    port: int
    seen_ns: int
    started_ns: int
    def __init__(self, job: _Optional[str] = ..., given_name: _Optional[str] = ..., aliases: _Optional[_Iterable[str]] = ..., job_uid: _Optional[str] = ..., host: _Optional[str] = ..., address: _Optional[str] = ..., port: _Optional[int] = ..., has_derived_token: bool = ..., started_ns: _Optional[int] = ..., seen_ns: _Optional[int] = ..., has_ended: bool = ..., attempts: _Optional[_Iterable[_Union[Diagnosis, _Mapping]]] = ..., array_task: _Optional[str] = ...) -> None: ...

class Link(_message.Message):
    __slots__ = ["address", "member", "result"]
    class Result(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    CONNECTED: Link.Result
    MEMBER_FIELD_NUMBER: _ClassVar[int]
    REFUSED: Link.Result
    RESULT_FIELD_NUMBER: _ClassVar[int]
    RESULT_UNSPECIFIED: Link.Result
    STUCK: Link.Result
    UNANSWERED: Link.Result
    address: str
    member: int
    result: Link.Result
    def __init__(self, member: _Optional[int] = ..., address: _Optional[str] = ..., result: _Optional[_Union[Link.Result, str]] = ...) -> None: ...

class Note(_message.Message):
    __slots__ = ["kind", "members", "text"]
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    BLIND: Note.Kind
    DIFFERS: Note.Kind
    HARDWARE: Note.Kind
    IDLE: Note.Kind
    KIND_FIELD_NUMBER: _ClassVar[int]
    KIND_UNSPECIFIED: Note.Kind
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    NETWORK: Note.Kind
    RECOVERED: Note.Kind
    SEPARATE_WORLDS: Note.Kind
    SETUP: Note.Kind
    SLOW: Note.Kind
    TEXT_FIELD_NUMBER: _ClassVar[int]
    WORKING_ALONE: Note.Kind
    kind: Note.Kind
    members: str
    text: str
    def __init__(self, kind: _Optional[_Union[Note.Kind, str]] = ..., text: _Optional[str] = ..., members: _Optional[str] = ...) -> None: ...

class Observation(_message.Message):
    __slots__ = ["activity", "exit", "gpu_ids", "has_joined", "has_trained", "hides_waits", "is_candidate", "local_rank", "may_be_restarted", "moves", "operations", "parent", "rank", "restarts", "sample", "sending_ticks", "setup", "ticks", "traffic", "uses_gpu", "versions", "waiting_ticks", "world_size"]
    ACTIVITY_FIELD_NUMBER: _ClassVar[int]
    EXIT_FIELD_NUMBER: _ClassVar[int]
    GPU_IDS_FIELD_NUMBER: _ClassVar[int]
    HAS_JOINED_FIELD_NUMBER: _ClassVar[int]
    HAS_TRAINED_FIELD_NUMBER: _ClassVar[int]
    HIDES_WAITS_FIELD_NUMBER: _ClassVar[int]
    IS_CANDIDATE_FIELD_NUMBER: _ClassVar[int]
    LOCAL_RANK_FIELD_NUMBER: _ClassVar[int]
    MAY_BE_RESTARTED_FIELD_NUMBER: _ClassVar[int]
    MOVES_FIELD_NUMBER: _ClassVar[int]
    OPERATIONS_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    RESTARTS_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_FIELD_NUMBER: _ClassVar[int]
    SENDING_TICKS_FIELD_NUMBER: _ClassVar[int]
    SETUP_FIELD_NUMBER: _ClassVar[int]
    TICKS_FIELD_NUMBER: _ClassVar[int]
    TRAFFIC_FIELD_NUMBER: _ClassVar[int]
    USES_GPU_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    WAITING_TICKS_FIELD_NUMBER: _ClassVar[int]
    WORLD_SIZE_FIELD_NUMBER: _ClassVar[int]
    activity: int
    exit: Exit
    gpu_ids: _containers.RepeatedScalarFieldContainer[int]
    has_joined: bool
    has_trained: bool
    hides_waits: bool
    is_candidate: bool
    local_rank: int
    may_be_restarted: bool
    moves: int
    operations: int
    parent: int
    rank: int
    restarts: int
    sample: Sample
    sending_ticks: int
    setup: RankSetup
    ticks: int
    traffic: int
    uses_gpu: bool
    versions: _containers.RepeatedCompositeFieldContainer[FrameworkVersion]
    waiting_ticks: int
    world_size: int
    def __init__(self, is_candidate: bool = ..., has_joined: bool = ..., rank: _Optional[int] = ..., local_rank: _Optional[int] = ..., parent: _Optional[int] = ..., gpu_ids: _Optional[_Iterable[int]] = ..., versions: _Optional[_Iterable[_Union[FrameworkVersion, _Mapping]]] = ..., moves: _Optional[int] = ..., activity: _Optional[int] = ..., ticks: _Optional[int] = ..., waiting_ticks: _Optional[int] = ..., sample: _Optional[_Union[Sample, _Mapping]] = ..., world_size: _Optional[int] = ..., has_trained: bool = ..., uses_gpu: bool = ..., hides_waits: bool = ..., exit: _Optional[_Union[Exit, _Mapping]] = ..., traffic: _Optional[int] = ..., operations: _Optional[int] = ..., sending_ticks: _Optional[int] = ..., restarts: _Optional[int] = ..., setup: _Optional[_Union[RankSetup, _Mapping]] = ..., may_be_restarted: bool = ...) -> None: ...

class Process(_message.Message):
    __slots__ = ["exit_code", "exited_ns", "gone_ns", "gpu_ids", "has_joined", "hides_waits", "is_idle", "is_mute", "is_observed", "is_only_observed", "is_stage", "is_suspended", "is_working", "least_waiting_percent", "local_rank", "pace_percent", "pid", "rank", "sample", "still_since_ns", "uses_gpu", "usual_waiting_percent", "waiting_percent", "world_size"]
    EXITED_NS_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    GONE_NS_FIELD_NUMBER: _ClassVar[int]
    GPU_IDS_FIELD_NUMBER: _ClassVar[int]
    HAS_JOINED_FIELD_NUMBER: _ClassVar[int]
    HIDES_WAITS_FIELD_NUMBER: _ClassVar[int]
    IS_IDLE_FIELD_NUMBER: _ClassVar[int]
    IS_MUTE_FIELD_NUMBER: _ClassVar[int]
    IS_OBSERVED_FIELD_NUMBER: _ClassVar[int]
    IS_ONLY_OBSERVED_FIELD_NUMBER: _ClassVar[int]
    IS_STAGE_FIELD_NUMBER: _ClassVar[int]
    IS_SUSPENDED_FIELD_NUMBER: _ClassVar[int]
    IS_WORKING_FIELD_NUMBER: _ClassVar[int]
    LEAST_WAITING_PERCENT_FIELD_NUMBER: _ClassVar[int]
    LOCAL_RANK_FIELD_NUMBER: _ClassVar[int]
    PACE_PERCENT_FIELD_NUMBER: _ClassVar[int]
    PID_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_FIELD_NUMBER: _ClassVar[int]
    STILL_SINCE_NS_FIELD_NUMBER: _ClassVar[int]
    USES_GPU_FIELD_NUMBER: _ClassVar[int]
    USUAL_WAITING_PERCENT_FIELD_NUMBER: _ClassVar[int]
    WAITING_PERCENT_FIELD_NUMBER: _ClassVar[int]
    WORLD_SIZE_FIELD_NUMBER: _ClassVar[int]
    exit_code: int
    exited_ns: int
    gone_ns: int
    gpu_ids: _containers.RepeatedScalarFieldContainer[int]
    has_joined: bool
    hides_waits: bool
    is_idle: bool
    is_mute: bool
    is_observed: bool
    is_only_observed: bool
    is_stage: bool
    is_suspended: bool
    is_working: bool
    least_waiting_percent: int
    local_rank: int
    pace_percent: int
    pid: int
    rank: int
    sample: Sample
    still_since_ns: int
    uses_gpu: bool
    usual_waiting_percent: int
    waiting_percent: int
    world_size: int
    def __init__(self, pid: _Optional[int] = ..., rank: _Optional[int] = ..., local_rank: _Optional[int] = ..., is_suspended: bool = ..., gone_ns: _Optional[int] = ..., is_observed: bool = ..., is_only_observed: bool = ..., has_joined: bool = ..., gpu_ids: _Optional[_Iterable[int]] = ..., still_since_ns: _Optional[int] = ..., is_idle: bool = ..., is_mute: bool = ..., sample: _Optional[_Union[Sample, _Mapping]] = ..., waiting_percent: _Optional[int] = ..., least_waiting_percent: _Optional[int] = ..., world_size: _Optional[int] = ..., uses_gpu: bool = ..., hides_waits: bool = ..., exited_ns: _Optional[int] = ..., exit_code: _Optional[int] = ..., is_working: bool = ..., is_stage: bool = ..., pace_percent: _Optional[int] = ..., usual_waiting_percent: _Optional[int] = ...) -> None: ...

class RankSetup(_message.Message):
    __slots__ = ["script", "variables", "versions"]
    SCRIPT_FIELD_NUMBER: _ClassVar[int]
    VARIABLES_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    script: str
    variables: _containers.RepeatedScalarFieldContainer[str]
    versions: _containers.RepeatedCompositeFieldContainer[FrameworkVersion]
    def __init__(self, script: _Optional[str] = ..., variables: _Optional[_Iterable[str]] = ..., versions: _Optional[_Iterable[_Union[FrameworkVersion, _Mapping]]] = ...) -> None: ...

class Sample(_message.Message):
    __slots__ = ["awaits_input", "exception", "groups", "is_at_prompt", "is_compiling", "is_elsewhere", "is_gpu_stuck", "is_waiting", "library_call", "may_be_waiting", "stack", "uses_p2p"]
    AWAITS_INPUT_FIELD_NUMBER: _ClassVar[int]
    EXCEPTION_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    IS_AT_PROMPT_FIELD_NUMBER: _ClassVar[int]
    IS_COMPILING_FIELD_NUMBER: _ClassVar[int]
    IS_ELSEWHERE_FIELD_NUMBER: _ClassVar[int]
    IS_GPU_STUCK_FIELD_NUMBER: _ClassVar[int]
    IS_WAITING_FIELD_NUMBER: _ClassVar[int]
    LIBRARY_CALL_FIELD_NUMBER: _ClassVar[int]
    MAY_BE_WAITING_FIELD_NUMBER: _ClassVar[int]
    STACK_FIELD_NUMBER: _ClassVar[int]
    USES_P2P_FIELD_NUMBER: _ClassVar[int]
    awaits_input: bool
    exception: str
    groups: _containers.RepeatedCompositeFieldContainer[GroupCount]
    is_at_prompt: bool
    is_compiling: bool
    is_elsewhere: bool
    is_gpu_stuck: bool
    is_waiting: bool
    library_call: str
    may_be_waiting: bool
    stack: _containers.RepeatedScalarFieldContainer[str]
    uses_p2p: bool
    def __init__(self, groups: _Optional[_Iterable[_Union[GroupCount, _Mapping]]] = ..., stack: _Optional[_Iterable[str]] = ..., library_call: _Optional[str] = ..., is_waiting: bool = ..., is_elsewhere: bool = ..., uses_p2p: bool = ..., exception: _Optional[str] = ..., may_be_waiting: bool = ..., is_gpu_stuck: bool = ..., is_compiling: bool = ..., is_at_prompt: bool = ..., awaits_input: bool = ...) -> None: ...

class Setup(_message.Message):
    __slots__ = ["facts", "flaws", "program"]
    FACTS_FIELD_NUMBER: _ClassVar[int]
    FLAWS_FIELD_NUMBER: _ClassVar[int]
    PROGRAM_FIELD_NUMBER: _ClassVar[int]
    facts: _containers.RepeatedScalarFieldContainer[str]
    flaws: _containers.RepeatedScalarFieldContainer[str]
    program: str
    def __init__(self, program: _Optional[str] = ..., facts: _Optional[_Iterable[str]] = ..., flaws: _Optional[_Iterable[str]] = ...) -> None: ...

class Setups(_message.Message):
    __slots__ = ["at_launch", "of_rank", "role"]
    AT_LAUNCH_FIELD_NUMBER: _ClassVar[int]
    OF_RANK_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    at_launch: Setup
    of_rank: Setup
    role: str
    def __init__(self, at_launch: _Optional[_Union[Setup, _Mapping]] = ..., of_rank: _Optional[_Union[Setup, _Mapping]] = ..., role: _Optional[str] = ...) -> None: ...

class Timing(_message.Message):
    __slots__ = ["began_ns", "failed_ns", "first_step", "first_step_ns", "gpus", "last_step", "stalled_ns", "stopped_ns"]
    BEGAN_NS_FIELD_NUMBER: _ClassVar[int]
    FAILED_NS_FIELD_NUMBER: _ClassVar[int]
    FIRST_STEP_FIELD_NUMBER: _ClassVar[int]
    FIRST_STEP_NS_FIELD_NUMBER: _ClassVar[int]
    GPUS_FIELD_NUMBER: _ClassVar[int]
    LAST_STEP_FIELD_NUMBER: _ClassVar[int]
    STALLED_NS_FIELD_NUMBER: _ClassVar[int]
    STOPPED_NS_FIELD_NUMBER: _ClassVar[int]
    began_ns: int
    failed_ns: int
    first_step: int
    first_step_ns: int
    gpus: int
    last_step: int
    stalled_ns: int
    stopped_ns: int
    def __init__(self, began_ns: _Optional[int] = ..., first_step_ns: _Optional[int] = ..., first_step: _Optional[int] = ..., last_step: _Optional[int] = ..., stopped_ns: _Optional[int] = ..., failed_ns: _Optional[int] = ..., stalled_ns: _Optional[int] = ..., gpus: _Optional[int] = ...) -> None: ...

class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
