/*
 * To teach the reader a message, add a row. A phrase is matched exactly, anywhere in a line, and
 * has seven bytes or more. The first row that matches wins, so a process's own errors come before
 * those of a victim, whose messages often quote them. Words that any program might use need a
 * second phrase, from the real shape of the message.
 */
#include "signatures.h"

#include <pthread.h>

#include "evidence/logs/reader.h"
#include "phrases.h"

static const struct signature signatures[] = {
    /* Schedulers, and launchers that were themselves told to stop. */
    {"DUE TO TIME LIMIT", KIND(TIME_LIMIT), FATAL, " CANCELLED AT "},
    {"job killed: walltime", KIND(TIME_LIMIT), FATAL},
    {"TERM_RUNLIMIT", KIND(TIME_LIMIT), FATAL},
    {"APPLICATION TIMED OUT, TIMEOUT", KIND(TIME_LIMIT), FATAL},
    {"DUE TO PREEMPTION", KIND(PREEMPTED), FATAL, " CANCELLED AT "},
    {"DUE TO JOB REQUEUE", KIND(PREEMPTED), FATAL, " CANCELLED AT "},
    {"TERM_PREEMPT", KIND(PREEMPTED), FATAL},
    {" CANCELLED AT ", KIND(STOPPED_BY_LAUNCHER), FATAL, "*** JOB "},
    {" CANCELLED AT ", KIND(STOPPED_BY_LAUNCHER), FATAL, "*** STEP "},
    {"TERM_OWNER: job killed", KIND(STOPPED_BY_LAUNCHER), FATAL},
    {"Sending Ctrl-C to processes as requested", KIND(STOPPED_BY_LAUNCHER), FATAL},
    {"SignalException: Process", KIND(STOPPED_BY_LAUNCHER), FATAL},
    {"death signal, shutting down workers", KIND(STOPPED_BY_LAUNCHER), FATAL},
    {"Main process received SIG", KIND(STOPPED_BY_LAUNCHER), FATAL},
    {"] Received SIGTERM: ", KIND(STOPPED_BY_LAUNCHER), FATAL},
    {"Detected KeyboardInterrupt, attempting graceful", KIND(STOPPED_BY_LAUNCHER), FATAL},
    {"KeyboardInterrupt", KIND(STOPPED_BY_LAUNCHER), IN_EXCEPTION},

    {"this job is timed-out.", KIND(TIME_LIMIT), FATAL},
    {"this job is preempted.", KIND(PREEMPTED), FATAL},

    /* These speak of memory, and no smaller batch would help. */
    {"out of resource: ", KIND(EXCEPTION), IN_EXCEPTION},
    {"Call to ibv_reg_", KIND(EXCEPTION), IN_EXCEPTION, "failed"},
    {"Call to ibv_create_", KIND(EXCEPTION), IN_EXCEPTION, "failed"},
    {"max locked memory", KIND(EXCEPTION), IN_EXCEPTION},
    /* /dev/shm is memory, and says that it is full in a disk's words. */
    {"/dev/shm", KIND(HOST_OUT_OF_MEMORY), IN_EXCEPTION, "No space left"},
    {"failed to extend /dev/shm", KIND(HOST_OUT_OF_MEMORY), ANYWHERE},

    {"CUDA driver error: out of memory", KIND(GPU_OUT_OF_MEMORY), ANYWHERE},
    {"NPU out of memory", KIND(GPU_OUT_OF_MEMORY), ANYWHERE},
    {"CUDA out of memory", KIND(GPU_OUT_OF_MEMORY), ANYWHERE},
    {"HIP out of memory", KIND(GPU_OUT_OF_MEMORY), ANYWHERE},
    {"XPU out of memory", KIND(GPU_OUT_OF_MEMORY), ANYWHERE},
    {"MPS backend out of memory", KIND(GPU_OUT_OF_MEMORY), ANYWHERE},
    {"CUDA error: out of memory", KIND(GPU_OUT_OF_MEMORY), ANYWHERE},
    {"HIP error: out of memory", KIND(GPU_OUT_OF_MEMORY), ANYWHERE},
    {"Cuda failure 2 'out of memory'", KIND(GPU_OUT_OF_MEMORY), ANYWHERE},
    {"Cuda failure 'out of memory'", KIND(GPU_OUT_OF_MEMORY), ANYWHERE},
    {"[CUDA]: out of memory", KIND(GPU_OUT_OF_MEMORY), ANYWHERE},
    {"Failed to CUDA calloc", KIND(GPU_OUT_OF_MEMORY), IN_EXCEPTION},
    {"CUDA_ERROR_OUT_OF_MEMORY", KIND(GPU_OUT_OF_MEMORY), IN_EXCEPTION},
    {"cudaErrorMemoryAllocation", KIND(GPU_OUT_OF_MEMORY), IN_EXCEPTION},
    {"_STATUS_ALLOC_FAILED", KIND(GPU_OUT_OF_MEMORY), IN_EXCEPTION},
    {"RESOURCE_EXHAUSTED: Out of memory", KIND(GPU_OUT_OF_MEMORY), ANYWHERE},
    {"RESOURCE_EXHAUSTED: Failed to allocate", KIND(GPU_OUT_OF_MEMORY), IN_EXCEPTION},
    {"RESOURCE_EXHAUSTED: Error allocating device", KIND(GPU_OUT_OF_MEMORY), IN_EXCEPTION},
    {"RESOURCE_EXHAUSTED: Error loading program", KIND(GPU_OUT_OF_MEMORY), IN_EXCEPTION},
    {"Ran out of memory in memory space", KIND(GPU_OUT_OF_MEMORY), ANYWHERE},
    {"by allocator cpu", KIND(HOST_OUT_OF_MEMORY), IN_EXCEPTION},
    {"by allocator mklcpu", KIND(HOST_OUT_OF_MEMORY), IN_EXCEPTION},
    {"OOM when allocating tensor", KIND(GPU_OUT_OF_MEMORY), ANYWHERE},
    {"ResourceExhaustedError: Graph execution", KIND(GPU_OUT_OF_MEMORY), IN_EXCEPTION},
    {"running low on memory", KIND(HOST_OUT_OF_MEMORY), IN_EXCEPTION, "node"},
    {"ray.exceptions.OutOfMemoryError", KIND(HOST_OUT_OF_MEMORY), IN_EXCEPTION},
    {"OutOfMemoryError", KIND(GPU_OUT_OF_MEMORY), IN_EXCEPTION, "torch"},

    {"DefaultCPUAllocator: ", KIND(HOST_OUT_OF_MEMORY), ANYWHERE},
    {"MemoryError", KIND(HOST_OUT_OF_MEMORY), IN_EXCEPTION},
    {"Cannot allocate memory", KIND(HOST_OUT_OF_MEMORY), IN_EXCEPTION, "Errno 12"},
    {"Cannot allocate memory", KIND(HOST_OUT_OF_MEMORY), IN_EXCEPTION, "(12)"},
    {"Cannot allocate memory", KIND(HOST_OUT_OF_MEMORY), IN_EXCEPTION, "rror code 12"},
    {"std::bad_alloc", KIND(HOST_OUT_OF_MEMORY), ANYWHERE},
    {"is killed by signal: Killed", KIND(HOST_OUT_OF_MEMORY), ANYWHERE},
    {"is killed by signal: Bus error", KIND(HOST_OUT_OF_MEMORY), ANYWHERE},
    {"insufficient shared memory", KIND(HOST_OUT_OF_MEMORY), ANYWHERE},
    {"unable to write to file </torch_", KIND(HOST_OUT_OF_MEMORY), IN_EXCEPTION},
    {"unable to allocate shared memory", KIND(HOST_OUT_OF_MEMORY), IN_EXCEPTION},
    {"while creating shared memory segment", KIND(HOST_OUT_OF_MEMORY), IN_EXCEPTION},

    /* A kernel's bad address or failed assertion is usually the code's fault, not the GPU's. */
    {"uncorrectable ECC error", KIND(GPU_FAULT), ANYWHERE},
    {"uncorrectable NVLink error", KIND(GPU_FAULT), ANYWHERE},
    {"_ECC_UNCORRECTABLE", KIND(GPU_FAULT), ANYWHERE},
    {"_NVLINK_UNCORRECTABLE", KIND(GPU_FAULT), ANYWHERE},
    {"fallen off the bus", KIND(GPU_FAULT), ANYWHERE},
    {"GPU is lost", KIND(GPU_FAULT), ANYWHERE},
    {"the launch timed out and was terminated", KIND(GPU_FAULT), ANYWHERE},
    {"system not yet initialized", KIND(GPU_FAULT), IN_EXCEPTION, "CUDA"},
    {"system not yet initialized", KIND(GPU_FAULT), IN_EXCEPTION, "uda"},
    {"HW Exception by GPU", KIND(GPU_FAULT), FATAL},
    {"Memory access fault by GPU", KIND(CRASH), FATAL},
    /* Healthy GPUs report this when a peer whose memory they were using has died. */
    {"peer GPU memory over nvlink or a hardware error", KIND(PEER_LOST), ANYWHERE},
    {"CUDA error: ", KIND(EXCEPTION), ANYWHERE},
    {"HIP error: ", KIND(EXCEPTION), ANYWHERE},
    {"Failed: Cuda error ", KIND(EXCEPTION), FATAL},

    {"No space left on device", KIND(DISK), ANYWHERE},
    {"Not enough disk space", KIND(DISK), IN_EXCEPTION},
    {"Disk quota exceeded", KIND(DISK), ANYWHERE},
    {"ray.exceptions.OutOfDiskError", KIND(DISK), IN_EXCEPTION},
    {"Input/output error", KIND(DISK), IN_EXCEPTION, "Errno 5]"},
    {"Input/output error", KIND(DISK), IN_EXCEPTION, "os error 5)"},
    {"Input/output error", KIND(DISK), IN_EXCEPTION, "(5)"},
    {"Read-only file system", KIND(DISK), IN_EXCEPTION, "Errno 30]"},
    {"Read-only file system", KIND(DISK), IN_EXCEPTION, "os error 30)"},
    {"Read-only file system", KIND(DISK), IN_EXCEPTION, "open file failed"},
    {"Stale file handle", KIND(DISK), IN_EXCEPTION, "Errno 116]"},
    {"Stale file handle", KIND(DISK), IN_EXCEPTION, "os error 116)"},
    {"File too large", KIND(DISK), IN_EXCEPTION, "Errno 27]"},
    {"File too large", KIND(DISK), IN_EXCEPTION, "os error 27)"},
    {"Transport endpoint is not connected: '", KIND(DISK), IN_EXCEPTION},
    {"PytorchStreamWriter failed writing", KIND(DISK), ANYWHERE},
    {". unexpected pos ", KIND(DISK), IN_EXCEPTION},

    {"is killed by signal: Terminated", KIND(STOPPED_BY_LAUNCHER), IN_EXCEPTION},
    {"is killed by signal: ", KIND(CRASH), IN_EXCEPTION},
    {"Unexpected segmentation fault encountered in worker", KIND(CRASH), ANYWHERE},
    {"Fatal Python error: ", KIND(CRASH), AFTERMATH, "Aborted"},
    {"Fatal Python error: ", KIND(CRASH), FATAL},
    {"Caught signal 11 (", KIND(CRASH), FATAL},
    {"Caught signal 7 (", KIND(CRASH), FATAL},
    {"Signal: Segmentation fault (11)", KIND(CRASH), FATAL},
    {"*** SIGSEGV ", KIND(CRASH), FATAL},
    {"double free or corruption", KIND(CRASH), AFTERMATH},
    {"free(): invalid ", KIND(CRASH), AFTERMATH},
    {"corrupted size vs. prev_size", KIND(CRASH), AFTERMATH},
    {"stack smashing detected", KIND(CRASH), FATAL},
    {"terminate called without an active exception", KIND(CRASH), AFTERMATH},

    /* DDP reads a count of zero from a collective that never completed. */
    {"has inconsistent 0 params", KIND(COLLECTIVE_TIMEOUT), IN_EXCEPTION},
    /* Whoever prints one of these has only noticed that the ranks differ. */
    {"of the same param in process 0", KIND(MISMATCH), IN_EXCEPTION},
    {"Detected mismatch between collectives", KIND(MISMATCH), ANYWHERE},
    {"op.preamble.length <= op.nbytes", KIND(MISMATCH), ANYWHERE},
    {"DDP expects same model across all ranks", KIND(MISMATCH), IN_EXCEPTION},
    {"Received data size doesn't match expected size", KIND(MISMATCH), ANYWHERE},

    /* These errors would otherwise pass for a victim's. */
    {"address already in use", KIND(EXCEPTION), IN_EXCEPTION},
    {"Address already in use", KIND(EXCEPTION), IN_EXCEPTION},
    {"The server socket has failed to", KIND(EXCEPTION), IN_EXCEPTION},
    {"Duplicate GPU detected", KIND(EXCEPTION), IN_EXCEPTION},

    /* JAX's words for any peer's failure. What it quotes after them may speak of a timeout. */
    {"JAX distributed service detected fatal errors", KIND(PEER_LOST), FATAL},
    {"Terminating process because the coordinator detected", KIND(PEER_LOST), FATAL},

    /* gloo says of any error on a socket that the peer may be hanging. */
    {"Connection reset by peer", KIND(PEER_LOST), ANYWHERE, "pair.cc"},
    {"Broken pipe", KIND(PEER_LOST), IN_EXCEPTION, "pair.cc"},

    {"Watchdog caught collective operation timeout", KIND(COLLECTIVE_TIMEOUT), FATAL},
    {"due to a collective timeout", KIND(COLLECTIVE_TIMEOUT), FATAL},
    {"due to collective timeout", KIND(COLLECTIVE_TIMEOUT), FATAL},
    {"Received a global timeout from another rank", KIND(COLLECTIVE_TIMEOUT), FATAL},
    {"Received a global dump signal from rank", KIND(COLLECTIVE_TIMEOUT), FATAL},
    {"detected by watchdog at work", KIND(COLLECTIVE_TIMEOUT), ANYWHERE},
    {"Timeout at NCCL work: ", KIND(COLLECTIVE_TIMEOUT), ANYWHERE},
    {"NCCL timeout in", KIND(COLLECTIVE_TIMEOUT), ANYWHERE},
    {"Notify register", KIND(COLLECTIVE_TIMEOUT), ANYWHERE, " time"},
    {"operator execution waiting times out", KIND(COLLECTIVE_TIMEOUT), ANYWHERE},
    {"Getting socket times out", KIND(COLLECTIVE_TIMEOUT), ANYWHERE},
    {"DeepEP error: ", KIND(COLLECTIVE_TIMEOUT), IN_EXCEPTION, "timeout"},
    {"Dispatch CPU wait", KIND(COLLECTIVE_TIMEOUT), IN_EXCEPTION},
    {"DeepEP timeout check failed", KIND(COLLECTIVE_TIMEOUT), TRAP},
    {"DeepEP timeout for ", KIND(COLLECTIVE_TIMEOUT), TRAP, "responsible_channel"},
    {"DeepEP ", KIND(COLLECTIVE_TIMEOUT), TRAP, " timeout, "},
    {"forwarder timeout (", KIND(COLLECTIVE_TIMEOUT), TRAP, "DeepEP"},
    {"[FATAL] CUDASymmetricMemory::", KIND(COLLECTIVE_TIMEOUT), TRAP, " signal "},
    {"RPC call to ", KIND(COLLECTIVE_TIMEOUT), IN_EXCEPTION, " timed out"},
    {"watchdog got stuck for", KIND(COLLECTIVE_TIMEOUT), FATAL},
    {"Heartbeat monitor timed out", KIND(COLLECTIVE_TIMEOUT), FATAL},
    {"for recv operation to complete", KIND(COLLECTIVE_TIMEOUT), ANYWHERE},
    {"for send operation to complete", KIND(COLLECTIVE_TIMEOUT), ANYWHERE},
    {"failed to pass monitoredBarrier", KIND(COLLECTIVE_TIMEOUT), ANYWHERE},
    {"timed out in monitoredBarrier", KIND(COLLECTIVE_TIMEOUT), ANYWHERE},
    {"successfully reached monitoredBarrier, but", KIND(COLLECTIVE_TIMEOUT), IN_EXCEPTION},
    {"typically caused by a remote worker hanging", KIND(COLLECTIVE_TIMEOUT), IN_EXCEPTION},
    {"RuntimeError: Operation timed out!", KIND(COLLECTIVE_TIMEOUT), IN_EXCEPTION},
    {"seconds waiting for clients", KIND(COLLECTIVE_TIMEOUT), ANYWHERE},
    {"in store based barrier", KIND(COLLECTIVE_TIMEOUT), IN_EXCEPTION},
    {"wait timeout after", KIND(COLLECTIVE_TIMEOUT), IN_EXCEPTION},
    {"barrier timeout after", KIND(COLLECTIVE_TIMEOUT), IN_EXCEPTION},
    {"Timeout waiting for key: ", KIND(COLLECTIVE_TIMEOUT), IN_EXCEPTION},
    {"Socket Timeout", KIND(COLLECTIVE_TIMEOUT), IN_EXCEPTION, "RuntimeError"},
    {"Socket Timeout", KIND(COLLECTIVE_TIMEOUT), IN_EXCEPTION, "Dist"},
    {"DistStoreError: Timed out", KIND(COLLECTIVE_TIMEOUT), IN_EXCEPTION},
    {"The client socket has timed out", KIND(COLLECTIVE_TIMEOUT), IN_EXCEPTION},
    {"RendezvousTimeoutError", KIND(COLLECTIVE_TIMEOUT), IN_EXCEPTION},
    {"Barrier timed out", KIND(COLLECTIVE_TIMEOUT), ANYWHERE},
    {"GetKeyValue() timed out", KIND(COLLECTIVE_TIMEOUT), IN_EXCEPTION},
    {"Exiting to ensure a consistent program state", KIND(COLLECTIVE_TIMEOUT), FATAL},
    {"One or more tensors were submitted to be reduced", KIND(COLLECTIVE_TIMEOUT), ANYWHERE},
    {"Collective has timed out", KIND(COLLECTIVE_TIMEOUT), IN_EXCEPTION},

    {"Connection closed by peer", KIND(PEER_LOST), ANYWHERE, "pair.cc"},
    {"Connection closed by peer", KIND(PEER_LOST), ANYWHERE, "by peer ["},
    {"Application timeout caused pair closure", KIND(PEER_LOST), ANYWHERE},
    {"Gloo connectFullMesh failed", KIND(PEER_LOST), ANYWHERE},
    {"typically caused by a remote worker crashing", KIND(PEER_LOST), ANYWHERE},
    {"gloo/transport/tcp/socket.cc", KIND(PEER_LOST), IN_EXCEPTION, " connect: "},
    {"gloo/transport/tcp/pair.cc", KIND(PEER_LOST), IN_EXCEPTION},
    {"remote process exit", KIND(PEER_LOST), ANYWHERE, "NCCL"},
    {"ncclRemoteError", KIND(PEER_LOST), ANYWHERE},
    {"Connection closed by remote peer", KIND(PEER_LOST), ANYWHERE},
    {"Got completion from peer", KIND(PEER_LOST), ANYWHERE},
    {"NET/IB: Got CQE with error", KIND(PEER_LOST), ANYWHERE},
    {"NET/OFI Request ", KIND(PEER_LOST), IN_EXCEPTION},
    {"Socket recv failed while polling", KIND(PEER_LOST), IN_EXCEPTION},
    {"Call to recv from ", KIND(PEER_LOST), IN_EXCEPTION},
    {"Call to send to ", KIND(PEER_LOST), IN_EXCEPTION},
    {"socketStartConnect: ", KIND(PEER_LOST), IN_EXCEPTION},
    {"socketPollConnect: ", KIND(PEER_LOST), IN_EXCEPTION},
    {"ncclOsSocketPollConnect: ", KIND(PEER_LOST), IN_EXCEPTION},
    {"NCCL communicator was aborted", KIND(PEER_LOST), ANYWHERE},
    {"retrieving ncclUniqueId from", KIND(PEER_LOST), IN_EXCEPTION},
    {"\"should dump\" flag on TCPStore", KIND(PEER_LOST), ALSO_AT_EXIT},
    {"Did the remote server shutdown or crash", KIND(PEER_LOST), IN_EXCEPTION},
    {"DistNetworkError", KIND(PEER_LOST), IN_EXCEPTION},
    {"The client socket has failed to connect to any", KIND(PEER_LOST), IN_EXCEPTION},
    {"RuntimeError: Connection reset by peer", KIND(PEER_LOST), IN_EXCEPTION},
    {"RuntimeError: Broken pipe", KIND(PEER_LOST), IN_EXCEPTION},
    {"RendezvousConnectionError", KIND(PEER_LOST), IN_EXCEPTION},
    {"RendezvousClosedError", KIND(PEER_LOST), IN_EXCEPTION},
    {"stopped sending heartbeats", KIND(PEER_LOST), ANYWHERE},
    {"Shutdown barrier has failed", KIND(PEER_LOST), ANYWHERE},
    {"heartbeat timeout. This indicates that the remote task", KIND(PEER_LOST), ANYWHERE},
    {"Failed to send RPC to coordination service", KIND(PEER_LOST), IN_EXCEPTION},
    {"Coordination service has stopped", KIND(PEER_LOST), IN_EXCEPTION},
    {"Leader incarnation ID mismatch", KIND(PEER_LOST), IN_EXCEPTION},
    {"Error reported from /job:", KIND(PEER_LOST), IN_EXCEPTION},
    {"Barrier failed because", KIND(PEER_LOST), IN_EXCEPTION},
    {"Horovod has been shut down", KIND(PEER_LOST), ANYWHERE},
    {"HorovodInternalError", KIND(PEER_LOST), IN_EXCEPTION},
    {"luster check alive failed", KIND(PEER_LOST), ANYWHERE},
    {"Collective ops is aborted by", KIND(PEER_LOST), IN_EXCEPTION},
    {"CheckpointException ranks:", KIND(PEER_LOST), IN_EXCEPTION},
    {"The actor died unexpectedly", KIND(PEER_LOST), IN_EXCEPTION},
    {"The worker died unexpectedly", KIND(PEER_LOST), IN_EXCEPTION},
    {"ActorUnavailableError", KIND(PEER_LOST), IN_EXCEPTION},
    {"NodeDiedError", KIND(PEER_LOST), IN_EXCEPTION},
    {"EngineDeadError", KIND(PEER_LOST), IN_EXCEPTION},
    {"Engine core initialization failed", KIND(PEER_LOST), IN_EXCEPTION},
    {"WorkerProc initialization failed due to", KIND(PEER_LOST), IN_EXCEPTION},
    {"stack trace above for the root cause", KIND(PEER_LOST), IN_EXCEPTION},
    {" scheduler is dead. ", KIND(PEER_LOST), IN_EXCEPTION},
    {"MPI_ERR_PROC_FAILED", KIND(PEER_LOST), ANYWHERE},

    {"NCCL error", KIND(EXCEPTION), VAGUE},
    {"NCCL Error", KIND(EXCEPTION), VAGUE},
    {"DistBackendError", KIND(EXCEPTION), VAGUE},
    {"Graph execution error", KIND(EXCEPTION), VAGUE},
    {"Error in call to target '", KIND(EXCEPTION), ANYWHERE},
    {"error: unrecognized arguments: ", KIND(EXCEPTION), ANYWHERE},
    {"error: the following arguments are required: ", KIND(EXCEPTION), ANYWHERE},
    {": error: argument ", KIND(EXCEPTION), ANYWHERE},
    {": error: ambiguous option: ", KIND(EXCEPTION), ANYWHERE},
    {": error: one of the arguments ", KIND(EXCEPTION), ANYWHERE},
    {": No module named ", KIND(EXCEPTION), ANYWHERE, "bin/python"},
    {": Error while finding module specification", KIND(EXCEPTION), ANYWHERE},
    {"Possible transient error!", KIND(EXCEPTION), ANYWHERE},
    {"Possible persistent error!", KIND(EXCEPTION), ANYWHERE},
    {": Unexpected result ", KIND(EXCEPTION), ANYWHERE, "(message='"},
    {"*** An error occurred in MPI_", KIND(UNKNOWN), FATAL},
    {"Fatal error in PMPI_", KIND(UNKNOWN), FATAL},
    {"error: execve(): ", KIND(UNKNOWN), FATAL},
    {"error: pyxis: failed to ", KIND(UNKNOWN), FATAL},
    {"error: pyxis: container start failed", KIND(UNKNOWN), FATAL},
    {"error: pyxis: couldn't start container", KIND(UNKNOWN), FATAL},
    {": can't open file '", KIND(EXCEPTION), ANYWHERE},
};

static struct phrase_index signature_index;

static void build_index(void)
{
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        phrases_add(&signature_index, signatures[i].phrase);
}

const struct signature *signature_find(const char *text, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build_index);
    size_t row = phrases_find(&signature_index, 0, text, size);
    while (row < COUNT_OF(signatures) && signatures[row].needs &&
           !strstr(text, signatures[row].needs))
        row = phrases_find(&signature_index, row + 1, text, size);
    return row < COUNT_OF(signatures) ? &signatures[row] : NULL;
}

Kind log_kind_of_exception(const char *text)
{
    const struct signature *signature = signature_find(text, strlen(text));
    return signature ? signature->kind : KIND(EXCEPTION);
}
