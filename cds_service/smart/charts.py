"""Each launch's record, read once and kept in memory while the user corrects it."""

import threading
import time
from typing import NamedTuple

from cds_service.ehr.patients import name_of
from cds_service.smart.launch import LAUNCH_SECONDS, Launch, Launcher, Problem, expired
from fhir_mapping import wire
from fhir_mapping.record import Record

_MOST_KEPT = 200


class OpenChart(NamedTuple):
    record: Record
    name: str
    born: str
    read_at: float


class OpenCharts:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._kept: dict[str, OpenChart] = {}
        self._lock = threading.Lock()

    def get(self, launch_id: str, launch: Launch, read_at: float | None) -> OpenChart:
        """No older than the page's copy, which another worker may have read. None reads anew."""
        kept = self._kept.get(launch_id)
        if kept and read_at is not None and kept.read_at >= read_at:
            return kept
        chart = self._read(self._launcher.renewed(launch_id, launch))
        with self._lock:
            oldest = time.time() - LAUNCH_SECONDS
            recent = [(key, each) for key, each in self._kept.items() if each.read_at > oldest]
            self._kept = dict([*recent[-_MOST_KEPT:], (launch_id, chart)])
        return chart

    def _read(self, launch: Launch) -> OpenChart:
        gathered = self._launcher.sites[launch.server].ehr.gather(launch.patient, {}, launch.access)
        if any(failure.cause == "unauthorized" for failure in gathered.failures):
            raise expired()
        answer = gathered.answers[0]
        if answer.failure:
            raise Problem(
                502, "The patient could not be read", f"The EHR failed: {answer.failure}."
            )
        patient = answer.entries[0].resource
        assert isinstance(patient, wire.Patient)
        return OpenChart(gathered.record, name_of(patient), patient.birthDate, time.time())
