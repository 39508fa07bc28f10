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
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from rooftrace.engine.runtime.files import write_atomically

_SECONDS_TO_START = 30


@dataclass(frozen=True)
class Request:
    """What a job is to do."""

    #: For all of it: the snapshot, loading, training and the check.
    minutes: float
    device: str
    held_out_share: float
    #: Goes into the new checkpoint's history as it is.
    origin: dict[str, Any]
    #: When the user asked, in seconds since the epoch.
    asked_at: float = field(default_factory=time.time)

    @property
    def seconds_left(self) -> float:
        """Of the time that the user gave. Negative once it has run out."""
        return self.minutes * 60 - max(time.time() - self.asked_at, 0)


@dataclass(frozen=True)
class Status:
    """How far a job is. `curve` holds the losses so far, and `message` says how it ended."""

    state: Literal["starting", "training", "checking", "done", "cancelled", "failed"]
    share: float = 0.0
    seconds_left: float | None = None
    curve: list[dict[str, float]] = field(default_factory=list)
    message: str = ""

    @property
    def active(self) -> bool:
        """Whether the job has yet to end."""
        return self.state in ("starting", "training", "checking")


class Job:
    """A job's folder, as both its own process and those that watch it see it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.parent = folder / "parent.safetensors"
        self.result = folder / "model.safetensors"
        self.training_data, self.check_data = folder / "train", folder / "check"
        self.alive = FileLock(folder / "alive.lock")

    @property
    def request(self) -> Request:
        """What `start` was given."""
        return Request(**json.loads((self.folder / "request.json").read_bytes()))

    @property
    def cancelled(self) -> bool:
        """Whether somebody has asked it to stop."""
        return (self.folder / "cancel").exists()

    def start(self, request: Request) -> None:
        """Start its process, once the parent and the snapshots are in the folder."""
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
        """Ask it to stop. A job that a later one has cleared away has stopped already."""
        with suppress(FileNotFoundError):
            (self.folder / "cancel").touch()

    def report(self, status: Status) -> None:
        """For the job's process: tell those who watch."""
        write_atomically(self.folder / "status.json", json.dumps(asdict(status)).encode())

    def status(self) -> Status:
        """Its last report, put right if its process has died or the report is damaged."""
        # In this order, a process that ends between the two reads is seen with its last report.
        running = self._is_running()
        file = self.folder / "status.json"
        try:
            status = Status(**json.loads(file.read_bytes()))
            age = time.time() - file.stat().st_mtime
        except (OSError, ValueError, TypeError):
            return self._status_without_report(running)
        about_to_run = status.state == "starting" and age < _SECONDS_TO_START
        if not status.active or running or about_to_run:
            return status
        if self.result.exists():
            return Status("done", 1.0, curve=status.curve)
        message = (
            "Training stopped without finishing: it was killed, or ran out of memory or disk. "
            "Your labels and the current model are unchanged."
        )
        return Status("failed", status.share, curve=status.curve, message=message)

    def _status_without_report(self, running: bool) -> Status:
        if running:
            return Status("starting")
        if self.result.exists():
            return Status("done", 1.0)
        return Status("failed", message="The record of the last retraining is damaged or gone.")

    def _is_running(self) -> bool:
        if not Path(self.alive.lock_file).exists():
            return False
        try:
            with FileLock(self.alive.lock_file, timeout=0):
                return False
        except Timeout:
            return True
