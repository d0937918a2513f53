from google.protobuf import struct_pb2 as _struct_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ExportTrainRunAttemptEventData(_message.Message):
    __slots__ = ["attempt_id", "end_time_ns", "ray_train_version", "resources", "run_id", "schema_version", "start_time_ns", "status", "status_detail", "workers"]
    class ActorStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class RunAttemptStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class TrainResources(_message.Message):
        __slots__ = ["resources"]
        class ResourcesEntry(_message.Message):
            __slots__ = ["key", "value"]
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: float
            def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
        RESOURCES_FIELD_NUMBER: _ClassVar[int]
        resources: _containers.ScalarMap[str, float]
        def __init__(self, resources: _Optional[_Mapping[str, float]] = ...) -> None: ...
    class TrainWorker(_message.Message):
        __slots__ = ["actor_id", "gpu_ids", "local_rank", "log_file_path", "node_id", "node_ip", "node_rank", "pid", "resources", "status", "world_rank"]
        ACTOR_ID_FIELD_NUMBER: _ClassVar[int]
        GPU_IDS_FIELD_NUMBER: _ClassVar[int]
        LOCAL_RANK_FIELD_NUMBER: _ClassVar[int]
        LOG_FILE_PATH_FIELD_NUMBER: _ClassVar[int]
        NODE_ID_FIELD_NUMBER: _ClassVar[int]
        NODE_IP_FIELD_NUMBER: _ClassVar[int]
        NODE_RANK_FIELD_NUMBER: _ClassVar[int]
        PID_FIELD_NUMBER: _ClassVar[int]
        RESOURCES_FIELD_NUMBER: _ClassVar[int]
        STATUS_FIELD_NUMBER: _ClassVar[int]
        WORLD_RANK_FIELD_NUMBER: _ClassVar[int]
        actor_id: bytes
        gpu_ids: _containers.RepeatedScalarFieldContainer[int]
        local_rank: int
        log_file_path: str
        node_id: bytes
        node_ip: str
        node_rank: int
        pid: int
        resources: ExportTrainRunAttemptEventData.TrainResources
        status: ExportTrainRunAttemptEventData.ActorStatus
        world_rank: int
        def __init__(self, world_rank: _Optional[int] = ..., local_rank: _Optional[int] = ..., node_rank: _Optional[int] = ..., actor_id: _Optional[bytes] = ..., node_id: _Optional[bytes] = ..., node_ip: _Optional[str] = ..., pid: _Optional[int] = ..., gpu_ids: _Optional[_Iterable[int]] = ..., status: _Optional[_Union[ExportTrainRunAttemptEventData.ActorStatus, str]] = ..., resources: _Optional[_Union[ExportTrainRunAttemptEventData.TrainResources, _Mapping]] = ..., log_file_path: _Optional[str] = ...) -> None: ...
    ABORTED: ExportTrainRunAttemptEventData.RunAttemptStatus
    ACTOR_STATUS_UNSPECIFIED: ExportTrainRunAttemptEventData.ActorStatus
    ALIVE: ExportTrainRunAttemptEventData.ActorStatus
    ATTEMPT_ID_FIELD_NUMBER: _ClassVar[int]
    DEAD: ExportTrainRunAttemptEventData.ActorStatus
    END_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    ERRORED: ExportTrainRunAttemptEventData.RunAttemptStatus
    FINISHED: ExportTrainRunAttemptEventData.RunAttemptStatus
    PENDING: ExportTrainRunAttemptEventData.RunAttemptStatus
    RAY_TRAIN_VERSION_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    RUNNING: ExportTrainRunAttemptEventData.RunAttemptStatus
    RUN_ATTEMPT_STATUS_UNSPECIFIED: ExportTrainRunAttemptEventData.RunAttemptStatus
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    SCHEMA_VERSION_FIELD_NUMBER: _ClassVar[int]
    START_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    STATUS_DETAIL_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    WORKERS_FIELD_NUMBER: _ClassVar[int]
    attempt_id: str
    end_time_ns: int
    ray_train_version: int
    resources: _containers.RepeatedCompositeFieldContainer[ExportTrainRunAttemptEventData.TrainResources]
    run_id: str
    schema_version: int
    start_time_ns: int
    status: ExportTrainRunAttemptEventData.RunAttemptStatus
    status_detail: str
    workers: _containers.RepeatedCompositeFieldContainer[ExportTrainRunAttemptEventData.TrainWorker]
    def __init__(self, schema_version: _Optional[int] = ..., run_id: _Optional[str] = ..., attempt_id: _Optional[str] = ..., status: _Optional[_Union[ExportTrainRunAttemptEventData.RunAttemptStatus, str]] = ..., status_detail: _Optional[str] = ..., start_time_ns: _Optional[int] = ..., end_time_ns: _Optional[int] = ..., resources: _Optional[_Iterable[_Union[ExportTrainRunAttemptEventData.TrainResources, _Mapping]]] = ..., workers: _Optional[_Iterable[_Union[ExportTrainRunAttemptEventData.TrainWorker, _Mapping]]] = ..., ray_train_version: _Optional[int] = ...) -> None: ...

class ExportTrainRunEventData(_message.Message):
    __slots__ = ["controller_actor_id", "controller_log_file_path", "end_time_ns", "framework_versions", "id", "job_id", "name", "ray_train_version", "run_settings", "schema_version", "start_time_ns", "status", "status_detail", "train_run_panels", "train_worker_panels"]
    class RunStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class BackendConfig(_message.Message):
        __slots__ = ["config", "framework"]
        class TrainingFramework(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
            __slots__ = []
        CONFIG_FIELD_NUMBER: _ClassVar[int]
        FRAMEWORK_FIELD_NUMBER: _ClassVar[int]
        JAX: ExportTrainRunEventData.BackendConfig.TrainingFramework
        LIGHTGBM: ExportTrainRunEventData.BackendConfig.TrainingFramework
        TENSORFLOW: ExportTrainRunEventData.BackendConfig.TrainingFramework
        TORCH: ExportTrainRunEventData.BackendConfig.TrainingFramework
        TRAINING_FRAMEWORK_UNSPECIFIED: ExportTrainRunEventData.BackendConfig.TrainingFramework
        XGBOOST: ExportTrainRunEventData.BackendConfig.TrainingFramework
        config: _struct_pb2.Struct
        framework: ExportTrainRunEventData.BackendConfig.TrainingFramework
        def __init__(self, framework: _Optional[_Union[ExportTrainRunEventData.BackendConfig.TrainingFramework, str]] = ..., config: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ...) -> None: ...
    class CheckpointConfig(_message.Message):
        __slots__ = ["checkpoint_score_attribute", "checkpoint_score_order", "num_to_keep"]
        class CheckpointScoreOrder(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
            __slots__ = []
        CHECKPOINT_SCORE_ATTRIBUTE_FIELD_NUMBER: _ClassVar[int]
        CHECKPOINT_SCORE_ORDER_FIELD_NUMBER: _ClassVar[int]
        MAX: ExportTrainRunEventData.CheckpointConfig.CheckpointScoreOrder
        MIN: ExportTrainRunEventData.CheckpointConfig.CheckpointScoreOrder
        NUM_TO_KEEP_FIELD_NUMBER: _ClassVar[int]
        SCORE_ORDER_UNSPECIFIED: ExportTrainRunEventData.CheckpointConfig.CheckpointScoreOrder
        checkpoint_score_attribute: str
        checkpoint_score_order: ExportTrainRunEventData.CheckpointConfig.CheckpointScoreOrder
        num_to_keep: int
        def __init__(self, num_to_keep: _Optional[int] = ..., checkpoint_score_attribute: _Optional[str] = ..., checkpoint_score_order: _Optional[_Union[ExportTrainRunEventData.CheckpointConfig.CheckpointScoreOrder, str]] = ...) -> None: ...
    class DashboardPanelMetadata(_message.Message):
        __slots__ = ["id", "title"]
        ID_FIELD_NUMBER: _ClassVar[int]
        TITLE_FIELD_NUMBER: _ClassVar[int]
        id: str
        title: str
        def __init__(self, id: _Optional[str] = ..., title: _Optional[str] = ...) -> None: ...
    class DataConfig(_message.Message):
        __slots__ = ["all", "data_execution_options", "datasets", "enable_shard_locality"]
        class All(_message.Message):
            __slots__ = []
            def __init__(self) -> None: ...
        class StringList(_message.Message):
            __slots__ = ["values"]
            VALUES_FIELD_NUMBER: _ClassVar[int]
            values: _containers.RepeatedScalarFieldContainer[str]
            def __init__(self, values: _Optional[_Iterable[str]] = ...) -> None: ...
        ALL_FIELD_NUMBER: _ClassVar[int]
        DATASETS_FIELD_NUMBER: _ClassVar[int]
        DATA_EXECUTION_OPTIONS_FIELD_NUMBER: _ClassVar[int]
        ENABLE_SHARD_LOCALITY_FIELD_NUMBER: _ClassVar[int]
        all: ExportTrainRunEventData.DataConfig.All
        data_execution_options: ExportTrainRunEventData.DataExecutionOptions
        datasets: ExportTrainRunEventData.DataConfig.StringList
        enable_shard_locality: bool
        def __init__(self, all: _Optional[_Union[ExportTrainRunEventData.DataConfig.All, _Mapping]] = ..., datasets: _Optional[_Union[ExportTrainRunEventData.DataConfig.StringList, _Mapping]] = ..., enable_shard_locality: bool = ..., data_execution_options: _Optional[_Union[ExportTrainRunEventData.DataExecutionOptions, _Mapping]] = ...) -> None: ...
    class DataExecutionOptions(_message.Message):
        __slots__ = ["default", "per_dataset_execution_options"]
        class PerDatasetExecutionOptionsEntry(_message.Message):
            __slots__ = ["key", "value"]
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: ExportTrainRunEventData.ExecutionOptions
            def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[ExportTrainRunEventData.ExecutionOptions, _Mapping]] = ...) -> None: ...
        DEFAULT_FIELD_NUMBER: _ClassVar[int]
        PER_DATASET_EXECUTION_OPTIONS_FIELD_NUMBER: _ClassVar[int]
        default: ExportTrainRunEventData.ExecutionOptions
        per_dataset_execution_options: _containers.MessageMap[str, ExportTrainRunEventData.ExecutionOptions]
        def __init__(self, default: _Optional[_Union[ExportTrainRunEventData.ExecutionOptions, _Mapping]] = ..., per_dataset_execution_options: _Optional[_Mapping[str, ExportTrainRunEventData.ExecutionOptions]] = ...) -> None: ...
    class ExecutionOptions(_message.Message):
        __slots__ = ["actor_locality_enabled", "exclude_resources", "preserve_order", "resource_limits", "verbose_progress"]
        ACTOR_LOCALITY_ENABLED_FIELD_NUMBER: _ClassVar[int]
        EXCLUDE_RESOURCES_FIELD_NUMBER: _ClassVar[int]
        PRESERVE_ORDER_FIELD_NUMBER: _ClassVar[int]
        RESOURCE_LIMITS_FIELD_NUMBER: _ClassVar[int]
        VERBOSE_PROGRESS_FIELD_NUMBER: _ClassVar[int]
        actor_locality_enabled: bool
        exclude_resources: _struct_pb2.Struct
        preserve_order: bool
        resource_limits: _struct_pb2.Struct
        verbose_progress: bool
        def __init__(self, resource_limits: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., exclude_resources: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., preserve_order: bool = ..., actor_locality_enabled: bool = ..., verbose_progress: bool = ...) -> None: ...
    class FailureConfig(_message.Message):
        __slots__ = ["controller_failure_limit", "max_failures"]
        CONTROLLER_FAILURE_LIMIT_FIELD_NUMBER: _ClassVar[int]
        MAX_FAILURES_FIELD_NUMBER: _ClassVar[int]
        controller_failure_limit: int
        max_failures: int
        def __init__(self, max_failures: _Optional[int] = ..., controller_failure_limit: _Optional[int] = ...) -> None: ...
    class FrameworkVersionsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class RunConfig(_message.Message):
        __slots__ = ["checkpoint_config", "failure_config", "name", "storage_filesystem", "storage_path", "worker_runtime_env"]
        CHECKPOINT_CONFIG_FIELD_NUMBER: _ClassVar[int]
        FAILURE_CONFIG_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        STORAGE_FILESYSTEM_FIELD_NUMBER: _ClassVar[int]
        STORAGE_PATH_FIELD_NUMBER: _ClassVar[int]
        WORKER_RUNTIME_ENV_FIELD_NUMBER: _ClassVar[int]
        checkpoint_config: ExportTrainRunEventData.CheckpointConfig
        failure_config: ExportTrainRunEventData.FailureConfig
        name: str
        storage_filesystem: str
        storage_path: str
        worker_runtime_env: _struct_pb2.Struct
        def __init__(self, name: _Optional[str] = ..., failure_config: _Optional[_Union[ExportTrainRunEventData.FailureConfig, _Mapping]] = ..., worker_runtime_env: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., checkpoint_config: _Optional[_Union[ExportTrainRunEventData.CheckpointConfig, _Mapping]] = ..., storage_path: _Optional[str] = ..., storage_filesystem: _Optional[str] = ...) -> None: ...
    class RunSettings(_message.Message):
        __slots__ = ["backend_config", "data_config", "datasets", "run_config", "scaling_config", "train_loop_config"]
        BACKEND_CONFIG_FIELD_NUMBER: _ClassVar[int]
        DATASETS_FIELD_NUMBER: _ClassVar[int]
        DATA_CONFIG_FIELD_NUMBER: _ClassVar[int]
        RUN_CONFIG_FIELD_NUMBER: _ClassVar[int]
        SCALING_CONFIG_FIELD_NUMBER: _ClassVar[int]
        TRAIN_LOOP_CONFIG_FIELD_NUMBER: _ClassVar[int]
        backend_config: ExportTrainRunEventData.BackendConfig
        data_config: ExportTrainRunEventData.DataConfig
        datasets: _containers.RepeatedScalarFieldContainer[str]
        run_config: ExportTrainRunEventData.RunConfig
        scaling_config: ExportTrainRunEventData.ScalingConfig
        train_loop_config: _struct_pb2.Struct
        def __init__(self, train_loop_config: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., backend_config: _Optional[_Union[ExportTrainRunEventData.BackendConfig, _Mapping]] = ..., scaling_config: _Optional[_Union[ExportTrainRunEventData.ScalingConfig, _Mapping]] = ..., datasets: _Optional[_Iterable[str]] = ..., data_config: _Optional[_Union[ExportTrainRunEventData.DataConfig, _Mapping]] = ..., run_config: _Optional[_Union[ExportTrainRunEventData.RunConfig, _Mapping]] = ...) -> None: ...
    class ScalingConfig(_message.Message):
        __slots__ = ["accelerator_type", "label_selector_list", "label_selector_single", "num_workers_fixed", "num_workers_range", "placement_strategy", "resources_per_worker", "topology", "use_gpu", "use_tpu"]
        class IntRange(_message.Message):
            __slots__ = ["max", "min"]
            MAX_FIELD_NUMBER: _ClassVar[int]
            MIN_FIELD_NUMBER: _ClassVar[int]
            max: int
            min: int
            def __init__(self, min: _Optional[int] = ..., max: _Optional[int] = ...) -> None: ...
        class StringFloatMap(_message.Message):
            __slots__ = ["values"]
            class ValuesEntry(_message.Message):
                __slots__ = ["key", "value"]
                KEY_FIELD_NUMBER: _ClassVar[int]
                VALUE_FIELD_NUMBER: _ClassVar[int]
                key: str
                value: float
                def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
            VALUES_FIELD_NUMBER: _ClassVar[int]
            values: _containers.ScalarMap[str, float]
            def __init__(self, values: _Optional[_Mapping[str, float]] = ...) -> None: ...
        class StringMap(_message.Message):
            __slots__ = ["values"]
            class ValuesEntry(_message.Message):
                __slots__ = ["key", "value"]
                KEY_FIELD_NUMBER: _ClassVar[int]
                VALUE_FIELD_NUMBER: _ClassVar[int]
                key: str
                value: str
                def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
            VALUES_FIELD_NUMBER: _ClassVar[int]
            values: _containers.ScalarMap[str, str]
            def __init__(self, values: _Optional[_Mapping[str, str]] = ...) -> None: ...
        class StringMapList(_message.Message):
            __slots__ = ["values"]
            VALUES_FIELD_NUMBER: _ClassVar[int]
            values: _containers.RepeatedCompositeFieldContainer[ExportTrainRunEventData.ScalingConfig.StringMap]
            def __init__(self, values: _Optional[_Iterable[_Union[ExportTrainRunEventData.ScalingConfig.StringMap, _Mapping]]] = ...) -> None: ...
        ACCELERATOR_TYPE_FIELD_NUMBER: _ClassVar[int]
        LABEL_SELECTOR_LIST_FIELD_NUMBER: _ClassVar[int]
        LABEL_SELECTOR_SINGLE_FIELD_NUMBER: _ClassVar[int]
        NUM_WORKERS_FIXED_FIELD_NUMBER: _ClassVar[int]
        NUM_WORKERS_RANGE_FIELD_NUMBER: _ClassVar[int]
        PLACEMENT_STRATEGY_FIELD_NUMBER: _ClassVar[int]
        RESOURCES_PER_WORKER_FIELD_NUMBER: _ClassVar[int]
        TOPOLOGY_FIELD_NUMBER: _ClassVar[int]
        USE_GPU_FIELD_NUMBER: _ClassVar[int]
        USE_TPU_FIELD_NUMBER: _ClassVar[int]
        accelerator_type: str
        label_selector_list: ExportTrainRunEventData.ScalingConfig.StringMapList
        label_selector_single: ExportTrainRunEventData.ScalingConfig.StringMap
        num_workers_fixed: int
        num_workers_range: ExportTrainRunEventData.ScalingConfig.IntRange
        placement_strategy: str
        resources_per_worker: ExportTrainRunEventData.ScalingConfig.StringFloatMap
        topology: str
        use_gpu: bool
        use_tpu: bool
        def __init__(self, num_workers_fixed: _Optional[int] = ..., num_workers_range: _Optional[_Union[ExportTrainRunEventData.ScalingConfig.IntRange, _Mapping]] = ..., use_gpu: bool = ..., resources_per_worker: _Optional[_Union[ExportTrainRunEventData.ScalingConfig.StringFloatMap, _Mapping]] = ..., placement_strategy: _Optional[str] = ..., accelerator_type: _Optional[str] = ..., use_tpu: bool = ..., topology: _Optional[str] = ..., label_selector_list: _Optional[_Union[ExportTrainRunEventData.ScalingConfig.StringMapList, _Mapping]] = ..., label_selector_single: _Optional[_Union[ExportTrainRunEventData.ScalingConfig.StringMap, _Mapping]] = ...) -> None: ...
    ABORTED: ExportTrainRunEventData.RunStatus
    CONTROLLER_ACTOR_ID_FIELD_NUMBER: _ClassVar[int]
    CONTROLLER_LOG_FILE_PATH_FIELD_NUMBER: _ClassVar[int]
    END_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    ERRORED: ExportTrainRunEventData.RunStatus
    FINISHED: ExportTrainRunEventData.RunStatus
    FRAMEWORK_VERSIONS_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    INITIALIZING: ExportTrainRunEventData.RunStatus
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    RAY_TRAIN_VERSION_FIELD_NUMBER: _ClassVar[int]
    RESIZING: ExportTrainRunEventData.RunStatus
    RESTARTING: ExportTrainRunEventData.RunStatus
    RUNNING: ExportTrainRunEventData.RunStatus
    RUN_SETTINGS_FIELD_NUMBER: _ClassVar[int]
    RUN_STATUS_UNSPECIFIED: ExportTrainRunEventData.RunStatus
    SCHEDULING: ExportTrainRunEventData.RunStatus
    SCHEMA_VERSION_FIELD_NUMBER: _ClassVar[int]
    START_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    STATUS_DETAIL_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    TRAIN_RUN_PANELS_FIELD_NUMBER: _ClassVar[int]
    TRAIN_WORKER_PANELS_FIELD_NUMBER: _ClassVar[int]
    controller_actor_id: bytes
    controller_log_file_path: str
    end_time_ns: int
    framework_versions: _containers.ScalarMap[str, str]
    id: str
    job_id: bytes
    name: str
    ray_train_version: int
    run_settings: ExportTrainRunEventData.RunSettings
    schema_version: int
    start_time_ns: int
    status: ExportTrainRunEventData.RunStatus
    status_detail: str
    train_run_panels: _containers.RepeatedCompositeFieldContainer[ExportTrainRunEventData.DashboardPanelMetadata]
    train_worker_panels: _containers.RepeatedCompositeFieldContainer[ExportTrainRunEventData.DashboardPanelMetadata]
    def __init__(self, schema_version: _Optional[int] = ..., id: _Optional[str] = ..., name: _Optional[str] = ..., job_id: _Optional[bytes] = ..., controller_actor_id: _Optional[bytes] = ..., status: _Optional[_Union[ExportTrainRunEventData.RunStatus, str]] = ..., status_detail: _Optional[str] = ..., start_time_ns: _Optional[int] = ..., end_time_ns: _Optional[int] = ..., controller_log_file_path: _Optional[str] = ..., ray_train_version: _Optional[int] = ..., train_run_panels: _Optional[_Iterable[_Union[ExportTrainRunEventData.DashboardPanelMetadata, _Mapping]]] = ..., train_worker_panels: _Optional[_Iterable[_Union[ExportTrainRunEventData.DashboardPanelMetadata, _Mapping]]] = ..., framework_versions: _Optional[_Mapping[str, str]] = ..., run_settings: _Optional[_Union[ExportTrainRunEventData.RunSettings, _Mapping]] = ...) -> None: ...
