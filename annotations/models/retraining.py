"""Retraining on the workspace's corrections: one job at a time, each result a new version."""

import math
import shutil
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from rooftrace.annotations.models.snapshot import HELD_OUT_SHARE, write_snapshot
from rooftrace.annotations.models.versions import Version, VersionStore
from rooftrace.annotations.store.scenes import SceneRecord, SceneStore
from rooftrace.engine.models.catalogue import read_card
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.training.job import Job, Request, Status


class Retraining:
    def __init__(self, folder: Path, scenes: SceneStore, versions: VersionStore) -> None:
        self._folder, self._scenes, self._versions = folder, scenes, versions

    def latest(self) -> Job | None:
        started = sorted(self._folder.glob("*/status.json"))
        return Job(started[-1].parent) if started else None

    def status(self, job: Job) -> Status:
        """Once this says done, the job's model is among the versions."""
        status = job.status()
        if status.state == "done":
            self._collect(job)
        return status

    def result_of(self, job: Job) -> Version | None:
        return next((v for v in self._versions.all() if v.id == job.folder.name), None)

    def start(self, parent: Version, scenes: list[SceneRecord], minutes: float, device: str) -> Job:
        """With no `scenes`, learn from all with labels; generated ones only as a last resort."""
        edited = self._scenes.edited()
        scenes = scenes or [record for record in edited if not record.generated] or edited
        if not 0 < minutes < math.inf:
            raise RooftraceError("Give a time budget above zero.")
        self._folder.mkdir(exist_ok=True)
        with FileLock(self._folder / "start.lock"):
            if (latest := self.latest()) and self.status(latest).active:
                raise RooftraceError("A model is already training. Wait for it, or cancel it.")
            # Earlier jobs have handed over their models; a killed one may have left its data.
            earlier = [folder for folder in self._folder.iterdir() if folder.is_dir()]
            job = Job(self._folder / datetime.now(UTC).strftime("%Y%m%d-%H%M%S-%f"))
            try:
                self._prepare(job, parent, scenes)
                origin = {
                    "parent": parent.name,
                    "parent_id": parent.id,
                    "scenes": [s.name for s in scenes],
                }
                job.start(Request(minutes, device, HELD_OUT_SHARE, origin))
            except BaseException as error:
                shutil.rmtree(job.folder, ignore_errors=True)
                if isinstance(error, OSError):
                    raise RooftraceError(
                        f"Training could not start ({error.strerror}). Check the workspace's disk."
                    ) from error
                raise
            for folder in earlier:
                shutil.rmtree(folder, ignore_errors=True)
        return job

    def _prepare(self, job: Job, parent: Version, scenes: list[SceneRecord]) -> None:
        job.folder.mkdir()
        to_train = labelled = 0
        for record in scenes:
            labels = self._scenes.log(record.id).labels()
            folders = job.training_data / record.id, job.check_data / record.id
            scene = self._scenes.open(record)
            gsd = parent.card.config.gsd_for(max(scene.pixel_size))
            to_train += write_snapshot(scene, labels, gsd, *folders)
            labelled += len(labels.buildings)
        if not labelled:
            raise RooftraceError("There are no buildings to learn from. Correct some cells first.")
        if not to_train:
            raise RooftraceError(
                "Every building so far lies on ground kept for the check. Correct a few more."
            )
        shutil.copyfile(parent.path, job.parent)

    def _collect(self, job: Job) -> None:
        with FileLock(job.folder / "collect.lock"):
            if not job.result.exists():
                return
            card = read_card(job.result)
            name = self._versions.next_name(card.config.architecture)
            parent = card.history["parent_id"]
            # Beating an old version says nothing about the one that is current now.
            current = self._versions.current(card.config.architecture).id == parent
            better = card.history["check"]["outcome"] == "better"
            self._versions.add(job.folder.name, job.result, name, parent, better and current)
            job.result.unlink()
