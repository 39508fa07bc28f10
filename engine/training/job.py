"""A retraining job: a folder that holds all its inputs and outputs, and a process that works on it.

    request.json   what to do          parent.safetensors   where to start
    train/, check/ COCO snapshots      status.json          how far it is
    cancel         asks it to stop     model.safetensors    the result

The process holds `alive.lock`, which the system frees however it ends.
"""

import json
import subprocess
import sys
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from rooftrace.engine.runtime.files import write_atomically

_SECONDS_TO_START = 30


@dataclass(frozen=True)
class Request:
    minutes: float
    device: str
    held_out_share: float
    #: Goes into the new checkpoint's history as it is.
    origin: dict[str, Any]


@dataclass(frozen=True)
class Status:
    state: Literal["starting", "training", "checking", "done", "cancelled", "failed"]
    share: float = 0.0
    seconds_left: float | None = None
    curve: list[dict[str, float]] = field(default_factory=list)
    message: str = ""

    @property
    def active(self) -> bool:
        return self.state in ("starting", "training", "checking")


class Job:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.parent = folder / "parent.safetensors"
        self.result = folder / "model.safetensors"
        self.training_data, self.check_data = folder / "train", folder / "check"
        self.alive = FileLock(folder / "alive.lock")

    @property
    def request(self) -> Request:
        return Request(**json.loads((self.folder / "request.json").read_bytes()))

    @property
    def cancelled(self) -> bool:
        return (self.folder / "cancel").exists()

    def start(self, request: Request) -> None:
        write_atomically(self.folder / "request.json", json.dumps(asdict(request)).encode())
        self.report(Status("starting"))
        with (self.folder / "log.txt").open("wb") as log:
            # Its own session, so that it outlives the app and the app's Ctrl-C.
            subprocess.Popen(
                [sys.executable, "-P", "-m", "rooftrace.engine.training.worker", str(self.folder)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )

    def cancel(self) -> None:
        (self.folder / "cancel").touch()

    def report(self, status: Status) -> None:
        write_atomically(self.folder / "status.json", json.dumps(asdict(status)).encode())

    def status(self) -> Status:
        # In this order, a process that ends between the two looks is seen with its last report.
        running = self._is_running()
        file = self.folder / "status.json"
        status = Status(**json.loads(file.read_bytes()))
        young = (
            status.state == "starting" and time.time() - file.stat().st_mtime < _SECONDS_TO_START
        )
        if not status.active or running or young:
            return status
        message = (
            "Training stopped without finishing: it was killed, or ran out of memory or disk. "
            "Your labels and the current model are unchanged."
        )
        return Status("failed", status.share, curve=status.curve, message=message)

    def _is_running(self) -> bool:
        try:
            with FileLock(self.alive.lock_file, timeout=0):
                return False
        except Timeout:
            return True
