"""Prints what the machine's GPUs and links say of themselves, each time that this changes.

A line is the message Hardware of api/rollcall/v1/diagnosis.proto, or empty to show that the driver
still answers. A byte on stdin asks for a look at once, and its end ends the program. NVML hangs
when it is most wanted, so this is a process of its own, and reads the links in a thread of theirs.
"""

import ctypes
import glob
import json
import os
import select
import threading
import time
from typing import Any, Dict, Iterator, List, Optional, Tuple

LOOK_INTERVAL = 5.0
# A GPU that is hot slows down and speeds up again many times a minute.
THROTTLE_MEMORY = 60.0
# A process that has a GPU open at all holds more than this.
NOTABLE_BYTES = 256 << 20
MOST_FAULTS, MOST_NVLINKS = 32, 18
GPU_IS_LOST, RESET_REQUIRED, XID_EVENTS, RECOVERY_ACTION = 15, 16, 0x8, 230

MEMORY_ERROR, FIRMWARE_ERROR = "had an uncorrectable memory error", "had a failure of its firmware"
# Xids that are not here are the application's (13, 31, 43), follow another (45), or need no action.
XIDS = {79: ("FAILED", "fell off the bus"),
        **dict.fromkeys((48, 94, 95, 140), ("FAILED", MEMORY_ERROR)),
        64: ("FAILED", "could not remap a bad row of memory"),
        **dict.fromkeys((62, 119, 120, 143), ("FAILED", FIRMWARE_ERROR)),
        **dict.fromkeys((74, *range(144, 151)), ("LINK", "had an NVLink error"))}
RECOVERY_ACTIONS = {1: "needs a reset", 2: "needs its machine to be rebooted"}
THROTTLES = ((0x60, "is slowed down by heat"), (0x80, "is slowed down by its power supply"),
             (0x8, "is slowed down by its hardware"))


class Event(ctypes.Structure):
    _fields_ = [("device", ctypes.c_void_p), ("type", ctypes.c_uint64), ("xid", ctypes.c_uint64),
                ("instances", ctypes.c_uint * 2)]


class Field(ctypes.Structure):
    _fields_ = [("id", ctypes.c_uint), ("scope", ctypes.c_uint), ("times", ctypes.c_int64 * 2),
                ("type", ctypes.c_int), ("status", ctypes.c_int), ("value", ctypes.c_uint * 2)]


class Report:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.gpus: Dict[str, Any] = {}
        self.faults: Dict[Tuple[str, str], Dict[str, Any]] = {}
        self.printed = ""

    def add(self, part: str, severity: str, text: str, **more: Any) -> None:
        with self.lock:
            fault = {"part": part, "severity": severity, "text": text, "time_ns": time.time_ns()}
            if len(self.faults) < MOST_FAULTS:
                self.faults.setdefault((part, text), {**fault, **more})

    def remove(self, part: str, text: str) -> None:
        with self.lock:
            self.faults.pop((part, text), None)

    def print(self, shows_life: bool) -> None:
        with self.lock:
            text = json.dumps({**self.gpus, "faults": list(self.faults.values())})
            news, self.printed = "" if text == self.printed else text + "\n", text
            os.write(1, (news + "\n" * shows_life).encode())


class Nvml:
    def __init__(self) -> None:
        self.library = ctypes.CDLL("libnvidia-ml.so.1")
        self.status = 0

    def call(self, name: str, *arguments: Any) -> bool:
        function = getattr(self.library, f"nvml{name}", None)
        self.status = function(*arguments) if function else -1
        return self.status == 0

    def numbers(self, name: str, *arguments: Any, count: int = 1) -> List[Optional[int]]:
        """Room for 64 bits serves a 32-bit result too, on the machines that have GPUs."""
        results = [ctypes.c_uint64() for _ in range(count)]
        is_known = self.call(name, *arguments, *map(ctypes.byref, results))
        return [one.value if is_known else None for one in results]

    def text(self, name: str, device: ctypes.c_void_p) -> str:
        text = ctypes.create_string_buffer(96)
        self.call(name, device, text, len(text))
        return text.value.decode(errors="replace")


class Gpu:
    def __init__(self, nvml: Nvml, report: Report, index: int) -> None:
        self.nvml, self.report, self.index, self.part = nvml, report, index, f"GPU {index}"
        self.device = ctypes.c_void_p(nvml.numbers("DeviceGetHandleByIndex_v2", index)[0])
        self.has_looked = False
        self.memory_errors: Optional[int] = None
        self.least_used: Optional[int] = None
        self.links: List[int] = []
        self.throttled_at: Dict[str, float] = {}

    def is_visible(self) -> bool:
        """NVML lists the GPUs of other jobs on the machine too."""
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        uuid = self.nvml.text("DeviceGetUUID", self.device) if self.device else ""
        return visible is None or any(
            name == str(self.index) or (name.startswith("GPU-") and uuid.startswith(name))
            for name in visible.replace(" ", "").split(","))

    def add(self, severity: str, text: str) -> None:
        self.report.add(self.part, severity, text, gpu=self.index,
                        is_from_start=not self.has_looked)

    def look_at_throttling(self) -> None:
        reasons = self.nvml.numbers("DeviceGetCurrentClocksThrottleReasons", self.device)[0] or 0
        if self.nvml.status in (GPU_IS_LOST, RESET_REQUIRED):
            self.add("FAILED", "is lost to its driver")
        for text in [text for mask, text in THROTTLES if reasons & mask][:1]:
            self.throttled_at[text] = time.monotonic()
            self.add("THROTTLED", text)
        for text, when in self.throttled_at.items():
            if time.monotonic() - when > THROTTLE_MEMORY:
                self.report.remove(self.part, text)

    def look_at_links(self) -> None:
        up = [link for link in (self.links if self.has_looked else range(MOST_NVLINKS))
              if self.nvml.numbers("DeviceGetNvLinkState", self.device, link)[0] != 0
              and (self.has_looked or not self.nvml.status)]
        for link in set(self.links) - set(up):
            self.add("LINK", f"lost NVLink {link}")
        self.links = up

    def holds_memory(self) -> bool:
        total_free_used = (ctypes.c_uint64 * 3)()
        if not self.nvml.call("DeviceGetMemoryInfo", self.device, total_free_used):
            return False
        used = total_free_used[2]
        self.least_used = used if self.least_used is None else min(self.least_used, used)
        return used > self.least_used + NOTABLE_BYTES

    def look(self) -> None:
        self.look_at_throttling()
        self.look_at_links()
        errors = self.nvml.numbers("DeviceGetTotalEccErrors", self.device, 1, 0)[0]
        if errors and self.memory_errors is not None and errors > self.memory_errors:
            self.add("FAILED", MEMORY_ERROR)
        self.memory_errors = errors
        if self.nvml.numbers("DeviceGetRemappedRows", self.device, count=4)[3]:
            self.add("FAILED", XIDS[64][1])
        field = Field(id=RECOVERY_ACTION)
        if (self.nvml.call("DeviceGetFieldValues", self.device, 1, ctypes.byref(field))
                and not field.status and field.value[0]):
            self.add("FAILED", RECOVERY_ACTIONS.get(field.value[0], "needs to be drained"))
        self.has_looked = True


def open_gpus(report: Report) -> Tuple[List[Gpu], ctypes.c_void_p]:
    try:
        nvml = Nvml()
    except OSError:
        return [], ctypes.c_void_p()
    count = nvml.call("Init_v2") and nvml.numbers("DeviceGetCount_v2")[0] or 0
    gpus = [gpu for gpu in (Gpu(nvml, report, index) for index in range(count)) if gpu.is_visible()]
    for gpu in gpus:
        if not gpu.device:
            gpu.add("FAILED", "is lost to its driver")
    gpus = [gpu for gpu in gpus if gpu.device]
    events = ctypes.c_void_p(nvml.numbers("EventSetCreate")[0] if gpus else None)
    for gpu in gpus if events else ():
        nvml.call("DeviceRegisterEvents", gpu.device, ctypes.c_uint64(XID_EVENTS), events)
    if gpus:
        report.gpus = {"gpu_count": len(gpus),
                       "gpu_model": nvml.text("DeviceGetName", gpus[0].device)}
    return gpus, events


def take_xid(gpus: List[Gpu], events: ctypes.c_void_p) -> bool:
    """Waits a moment for one."""
    event = Event()
    if not events or not gpus[0].nvml.call("EventSetWait_v2", events, ctypes.byref(event), 200):
        return False
    for gpu in gpus:
        if gpu.device.value == event.device and event.xid in XIDS:
            severity, text = XIDS[event.xid]
            gpu.add(severity, f"{text} (Xid {event.xid})")
    return True


def read_ports() -> Iterator[Tuple[str, bool, int]]:
    for folder in glob.glob("/sys/class/infiniband/*/ports/*"):
        *_, device, _, port = folder.split("/")
        try:
            with open(f"{folder}/state") as state, open(f"{folder}/counters/link_downed") as downed:
                yield f"Port {port} of {device}", "ACTIVE" in state.read(), int(downed.read())
        except (OSError, ValueError):
            continue


def watch_ports(report: Report) -> None:
    """Ports that are not in use are always down, so only those that were up at the start count."""
    at_start = {port: downed for port, is_up, downed in read_ports() if is_up}
    while at_start:
        time.sleep(1)
        for port, is_up, downed in read_ports():
            if port in at_start and (not is_up or downed > at_start[port]):
                report.add(port, "LINK", "lost its link")
        report.print(shows_life=False)


def main() -> None:
    report = Report()
    threading.Thread(target=watch_ports, args=(report,), daemon=True).start()
    report.print(shows_life=True)
    gpus, events = open_gpus(report)
    look_at = 0.0
    while True:
        if time.monotonic() >= look_at:
            look_at = time.monotonic() + LOOK_INTERVAL
            for gpu in gpus:
                gpu.look()
            if gpus:
                report.gpus["holds_memory"] = any([gpu.holds_memory() for gpu in gpus])
        report.print(shows_life=True)
        has_xid = take_xid(gpus, events)
        report.print(shows_life=False)
        is_asked = select.select([0], [], [], 0 if has_xid else 0.05 if events else 1)[0]
        if is_asked and not os.read(0, 100):
            return
        look_at = 0 if has_xid or is_asked else look_at


main()
