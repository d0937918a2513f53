"""The faults that a training process brings on itself."""

import atexit
import ctypes
import logging
import os
import queue
import signal
import subprocess
import sys
import threading
import time
import traceback
import warnings

# This outlasts every case, so a verdict that waits for the sleeper never comes.
FOREVER = 600
# The cases that watch for stalls give this many seconds to --stall-after.
STALL_AFTER = 4


def culprit(plan):
    return plan.rank == plan.culprit


def bystander(plan):
    return plan.rank == (plan.culprit + 1) % plan.world_size


def everyone(plan):
    return True


def bad_loss():
    raise ValueError("loss is NaN")


def slow_atexit():
    atexit.register(time.sleep, FOREVER)
    bad_loss()


def stuck_thread():
    threading.Thread(target=time.sleep, args=(FOREVER,)).start()
    bad_loss()


def destroy_in_finally():
    import torch.distributed as dist
    try:
        bad_loss()
    finally:
        dist.destroy_process_group()


def after_progress_bar():
    for done in range(200):
        sys.stderr.write(f"\r{done // 10:3}%|██        | {done}/1000 [00:01<00:07, 99.10it/s]")
    sys.stderr.flush()
    bad_loss()


def long_traceback():
    # Python folds a frame that repeats, so two functions take turns.
    def forward(depth):
        return call_layer(depth - 1) if depth else bad_loss()

    def call_layer(depth):
        return forward(depth)

    forward(60)


def chained():
    try:
        {}["labels"]
    except KeyError as error:
        raise RuntimeError("the batch is malformed") from error


def bad_shapes():
    if "jax" in sys.modules:
        from jax.numpy import ones
    else:
        from torch import ones
    ones((2, 3)) @ ones((4, 5))


def missing_file():
    open("no-such-shard.bin")


# The next two need no GPU, and imitate PyTorch's wording.
def gpu_out_of_memory():
    import torch
    raise torch.OutOfMemoryError(
        "CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 79.15 GiB "
        "of which 1.02 GiB is free.")


def gpu_ecc():
    raise RuntimeError(
        "CUDA error: uncorrectable ECC error encountered\n"
        "CUDA kernel errors might be asynchronously reported at some other API call, so the "
        "stacktrace below might be incorrect.\n"
        "For debugging consider passing CUDA_LAUNCH_BLOCKING=1\n")


def fill_gpu():
    import torch
    torch.empty(1 << 40, dtype=torch.uint8, device="cuda")


def illegal_address():
    import torch
    nowhere = torch._C._construct_storage_from_data_pointer(1 << 20, torch.device("cuda:0"), 4096)
    torch.empty(0, device="cuda").set_(nowhere).fill_(1)


def kernel_of(seconds):
    def launch():
        import torch
        # It counts cycles, of which a GPU has nearly two billion in a second.
        torch.cuda._sleep(int(seconds * 2e9))

    return launch


def disk_full():
    with open("/dev/full", "wb", buffering=0) as checkpoint:
        checkpoint.write(b"weights")


def memory_error():
    bytearray(1 << 60)


def allocator_refuses():
    import torch
    torch.empty(1 << 58)


def segfault():
    ctypes.string_at(0)


def signal_self(number):
    return lambda: os.kill(os.getpid(), number)


def in_loader_worker(action):
    def load():
        from torch.utils.data import DataLoader
        list(DataLoader(range(4), num_workers=1, collate_fn=lambda batch: action(),
                        multiprocessing_context="fork"))

    return load


def sleep():
    time.sleep(FOREVER)


def busy_loop():
    while True:
        pass


def deadlock():
    lock = threading.Lock()
    with lock:
        lock.acquire()


def hold_gil():
    # Unlike CDLL, PyDLL keeps the GIL during a call.
    ctypes.PyDLL(None).sleep(FOREVER)


def barrier():
    import torch.distributed as dist
    dist.barrier()


def stray_broadcast():
    import torch
    import torch.distributed as dist
    batch = torch.zeros(4, device="cuda" if dist.get_backend() == "nccl" else "cpu")
    dist.broadcast(batch, (dist.get_rank() + 1) % dist.get_world_size())
    batch.sum().item()


def raise_through(clean_up):
    def step():
        try:
            bad_loss()
        finally:
            clean_up()

    return step


def evaluate():
    import torch
    batch = torch.randn(128, 128)
    end = time.monotonic() + 3 * STALL_AFTER
    while time.monotonic() < end:
        (batch @ batch).relu().sum().item()


def handled_traceback():
    try:
        raise ConnectionResetError(104, "Connection reset by peer")
    except OSError:
        logging.exception("Could not upload the metrics; trying again later")
    try:
        missing_file()
    except OSError:
        traceback.print_exc()


def thread_dies():
    thread = threading.Thread(target=missing_file)
    thread.start()
    thread.join()


def alarming_warnings():
    warnings.warn("Gradient overflow: loss is NaN, so this step is skipped", RuntimeWarning)
    logging.warning("CUDA out of memory at batch size 64; trying 32")
    print("eval: error rate 0.12, 0 failed, timeout=30", flush=True)


def others(plan):
    return not culprit(plan)


def handled_disk_error():
    try:
        disk_full()
    except OSError:
        traceback.print_exc()


def many_handled_errors():
    for _ in range(300):
        handled_traceback()


def agree_to_stop(is_bad):
    def check():
        import torch
        import torch.distributed as dist
        flag = torch.tensor([float(is_bad)])
        dist.all_reduce(flag)
        raise ValueError("a sample has no label") if is_bad else RuntimeError("a peer has bad data")

    return check


def reduce_large():
    import torch
    import torch.distributed as dist
    dist.all_reduce(torch.ones(100000))


def raising(error):
    def step():
        raise error

    return step


def cancelled_in_words():
    print("job 17 CANCELLED AT step 3 by the sweep", file=sys.stderr)
    bad_loss()


def wait_for_child():
    subprocess.Popen(["sleep", str(FOREVER)])
    os.wait()


def sleep_under_bar():
    from tqdm import tqdm
    for _ in tqdm(iter(queue.Queue().get, None)):
        pass


def for_long(work):
    def alone():
        end = time.monotonic() + 2.5 * STALL_AFTER
        while time.monotonic() < end:
            work()
            time.sleep(0.3)

    return alone


def write_shard():
    with open("tokens.bin", "ab") as shard:
        shard.write(bytes(1000))


def write_in_child():
    subprocess.run(["sh", "-c", f"for i in $(seq {10 * STALL_AFTER}); do "
                    "head -c 100000 /dev/zero >tokens.bin; sleep 0.25; done"])


def debug():
    import pdb
    reader, writer = os.pipe()
    threading.Timer(2.5 * STALL_AFTER, os.write, (writer, b"continue\n")).start()
    pdb.Pdb(stdin=open(reader), stdout=sys.stdout, nosigint=True).set_trace()


def serve():
    import torch
    import torch.distributed as dist
    if dist.get_rank() == 0:
        queue.Queue().get()
    dist.broadcast(torch.ones(1), 0)


def raise_once():
    if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
        bad_loss()


def dawdle():
    time.sleep(0.35)


def ignore_sigterm():
    signal.signal(signal.SIGTERM, lambda *_: None)


def by_culprit(action, when=3):
    return [(when, culprit, action)]


# Each is a list of (when, who, action), whose last action is the fault proper.
INJECTIONS = {
    "none": [],
    "raise": by_culprit(bad_loss),
    "raise-slow-atexit": by_culprit(slow_atexit),
    "raise-stuck-thread": by_culprit(stuck_thread),
    "raise-finally-destroy": by_culprit(destroy_in_finally),
    "raise-after-bar": by_culprit(after_progress_bar),
    "raise-long-traceback": by_culprit(long_traceback),
    "raise-chained": by_culprit(chained),
    "raise-before-init": by_culprit(missing_file, "init"),
    "raise-after-last-step": by_culprit(bad_loss, "end"),
    "raise-after-handled": [(1, bystander, handled_traceback), (3, culprit, bad_loss)],
    "bad-shapes": by_culprit(bad_shapes),
    "gpu-out-of-memory": by_culprit(gpu_out_of_memory),
    "gpu-ecc": by_culprit(gpu_ecc),
    "fill-gpu": by_culprit(fill_gpu),
    "illegal-address": by_culprit(illegal_address),
    "endless-kernel": by_culprit(kernel_of(90)),
    "slow-kernel": by_culprit(kernel_of(0.2), "work"),
    "disk-full": by_culprit(disk_full),
    "memory-error": by_culprit(memory_error),
    "allocator-refuses": by_culprit(allocator_refuses),
    "loader-raises": by_culprit(in_loader_worker(missing_file)),
    "loader-killed": by_culprit(in_loader_worker(signal_self(signal.SIGKILL))),
    "segfault": by_culprit(segfault),
    "abort": by_culprit(os.abort),
    "sigkill": by_culprit(signal_self(signal.SIGKILL)),
    "sigkill-after-handled": [(1, bystander, handled_traceback),
                              (3, culprit, signal_self(signal.SIGKILL))],
    "silent-exit": by_culprit(lambda: os._exit(3)),
    "exit-0-early": by_culprit(sys.exit),
    "sleep": by_culprit(sleep),
    "sleep-before-init": by_culprit(sleep, "init"),
    "sleep-once-joined": by_culprit(sleep, "joined"),
    "sigstop": by_culprit(signal_self(signal.SIGSTOP)),
    "busy-loop": by_culprit(busy_loop),
    "deadlock": by_culprit(deadlock),
    "hold-gil": by_culprit(hold_gil),
    "loader-sleeps": by_culprit(in_loader_worker(sleep)),
    "stray-barrier": by_culprit(barrier),
    "stray-broadcast": by_culprit(stray_broadcast),
    "raise-finally-sleep": by_culprit(raise_through(sleep)),
    "raise-finally-barrier": by_culprit(raise_through(barrier)),
    "work-longer": by_culprit(lambda: time.sleep(0.03), "work"),
    "work-much-longer": by_culprit(lambda: time.sleep(0.2), "work"),
    # This only marks the moment from which reports are judged.
    "nothing": by_culprit(lambda: None),
    "raise-after-disk-error": [(1, bystander, handled_disk_error), (3, culprit, bad_loss)],
    "raise-after-many": [(1, bystander, many_handled_errors), (2, culprit, many_handled_errors),
                         (3, culprit, bad_loss)],
    "agree-to-stop": [(3, others, agree_to_stop(False)), (3, culprit, agree_to_stop(True))],
    "skip-collective": [(3, others, reduce_large), (3, culprit, lambda: None)],
    "busy-server": by_culprit(raising(ConnectionError("the server is busy or unavailable"))),
    "large-file": by_culprit(raising(ValueError("File too large for the tokenizer"))),
    "closed-stream": by_culprit(raising(ConnectionError("Connection closed by peer"))),
    "says-cancelled": by_culprit(cancelled_in_words),
    "child-fails": by_culprit(lambda: subprocess.run(["python", "-c", "1 / 0"], check=True)),
    "disk-full-saving": by_culprit(disk_full, "save"),
    "raise-once": by_culprit(raise_once),
    "raise-after-sigterm": [(0, everyone, ignore_sigterm), (260, culprit, bad_loss)],
    "wait-for-child": by_culprit(wait_for_child),
    "sleep-under-bar": by_culprit(sleep_under_bar),
    "tokenize": by_culprit(for_long(write_shard)),
    "tokenize-in-child": by_culprit(write_in_child),
    "print-evaluation": by_culprit(for_long(lambda: print("accuracy 0.5", flush=True))),
    "debug": by_culprit(debug),
    "await-request": [(0, everyone, serve)],
    "become-slow": [(step, culprit, dawdle) for step in range(25, 200)],
    "all-sleep": [(3, everyone, sleep)],
    "all-evaluate": [(3, everyone, evaluate)],
    "all-raise": [(3, everyone, bad_loss)],
    "healthy-handled": by_culprit(handled_traceback),
    "healthy-handled-last": [("end", everyone, handled_traceback)],
    "healthy-thread-dies": by_culprit(thread_dies),
    "healthy-warnings": [(3, everyone, alarming_warnings)],
}
