"""One stream, which runs its kernels in order while the processor runs ahead."""

import queue
import threading

_initialized = True
kernels = queue.SimpleQueue()


def run_stream():
    while True:
        kernels.get()()


def synchronize():
    done = queue.SimpleQueue()
    kernels.put(lambda: done.put(None))
    done.get()


threading.Thread(target=run_stream, daemon=True).start()
