"""A PACS that talks to the library, with no service: time passes and analyses end when a test says so."""

import copy
import uuid
from functools import cache

import pytest
from pydicom import uid

from mandiscan import analyse
from mandiscan.backend import schedule
from mandiscan.backend.transactions import transact
from mandiscan.cases import attempts, records
from mandiscan.cases.uploads import Upload
from mandiscan.pacs import series
from mandiscan.pacs.arrivals import Arrival
from mandiscan.pacs.hooks import on_change
from mandiscan.pacs.transfers import Transfer
from mandiscan.pacs.triage import Filter
from mandiscan.reading.dicom.datasets import dataset_of
from mandiscan.runtime.settings import MB, Settings
from mandiscan.schemas.results.findings import Failure
from mandiscan_cli.private_redis import connected
from tests.support.instances import as_bytes, blank_slices, parse
from tests.support.service import panoramic_dicom


@cache
def a_result():
    return analyse(panoramic_dicom(mm_per_px=0.2))


def film(**attributes):
    (dataset,) = blank_slices(
        1, **{"Modality": "DX", "SOPClassUID": uid.SecondaryCaptureImageStorage} | attributes
    )
    del dataset.ImagePositionPatient
    return dataset


def changed(dataset, **attributes):
    other = copy.deepcopy(dataset)
    other.update(attributes)
    return other


def with_new_uids(dataset, **attributes):
    uids = {f"{level}InstanceUID": uid.generate_uid() for level in ("SOP", "Series", "Study")}
    return changed(dataset, **uids | attributes)


def rejection_note(*rejected, title="113037"):
    first = rejected[0]
    references = [
        dataset_of(ReferencedSOPClassUID=one.SOPClassUID, ReferencedSOPInstanceUID=one.SOPInstanceUID)
        for one in rejected
    ]
    named = dataset_of(SeriesInstanceUID=first.SeriesInstanceUID, ReferencedSOPSequence=references)
    note = dataset_of(
        SOPClassUID=uid.KeyObjectSelectionDocumentStorage,
        SOPInstanceUID=uid.generate_uid(),
        SeriesInstanceUID=uid.generate_uid(),
        StudyInstanceUID=first.StudyInstanceUID,
        PatientID=first.PatientID,
        Modality="KO",
        ConceptNameCodeSequence=[dataset_of(CodeValue=title, CodingSchemeDesignator="DCM", CodeMeaning="-")],
        CurrentRequestedProcedureEvidenceSequence=[
            dataset_of(StudyInstanceUID=first.StudyInstanceUID, ReferencedSeriesSequence=[named])
        ],
    )
    note.ensure_file_meta()
    note.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    return note


class Pacs:
    def __init__(self, store):
        self.store, self.clinic = store, uuid.uuid4().hex

    def sender(self, name="PACS"):
        return series.Sender(clinic=self.clinic, name=name, source="stow")

    def send(self, *instances, wanted=None, piece_bytes=MB, name="PACS", then=None):
        """`then` takes the arrivals in place of a request that ends well."""
        with Upload(self.store) as upload:
            arrivals = []
            for instance in instances:
                arrival = Arrival(upload, wanted or Filter(), previous=arrivals[-1] if arrivals else None)
                data = instance if isinstance(instance, bytes) else as_bytes(instance)
                for start in range(0, len(data), piece_bytes):
                    arrival.write(data[start : start + piece_bytes])
                arrival.end()
                arrivals.append(arrival)
            upload.sync()
            if then:
                then(arrivals)
            else:
                Transfer(self.store, self.sender(name)).receive(arrivals, are_last=True)
        return arrivals

    def fall_quiet(self, within_s=60):
        until = self.store.now() + within_s
        for visit in self.store.redis.zrangebyscore("due:series", 0, until):
            if visit.startswith(self.clinic):
                transact(self.store, lambda tx, visit=visit: schedule.cancel(tx, "series", visit))
                if series.close_if_quiet(self.store, visit):
                    transact(self.store, lambda tx, visit=visit: schedule.add(tx, "series", visit))

    def end(self, queued, code=None, result=None):
        """As a worker would. The first file's pixels stand for the image."""

        def action(tx, history, record):
            record.error = Failure(code=code, detail="") if code else None
            record.result = None if code else (result or a_result()).model_copy()
            if record.files:
                record.image_digest = parse(self.store.storage.get(record.files[0].name)).PixelData[:8].hex()
            attempts.end(tx, history, record, on_change)

        assert attempts.while_owned(self.store, attempts.claim(self.store, queued.id), action)

    def analyse(self, *instances, code=None, result=None, **how):
        """Send, let the series close, and end whatever is queued. Returns the revisions that stand."""
        self.send(*instances, **how)
        self.fall_quiet()
        for record in self.analyses():
            if not record.ended:
                self.end(record, code, result)
        return [record for record in self.analyses() if record.stands]

    def analyses(self):
        ids = sorted(key.partition(":")[2] for key in self.store.redis.keys("analysis:*"))
        return [record for record in records.read_many(self.store, ids) if record.clinic == self.clinic]

    def contents(self, record):
        stored = [parse(self.store.storage.get(file.name)) for file in record.files]
        return sorted((dataset.SOPInstanceUID, dataset.PatientID) for dataset in stored)


@pytest.fixture(scope="session")
def intake_store(tmp_path_factory):
    with connected(Settings(data_dir=tmp_path_factory.mktemp("intake"))) as private:
        private.redis.config_set("appendonly", "no")  # nothing is killed here
        yield private


@pytest.fixture
def pacs(intake_store):
    intake_store.redis.flushall()
    return Pacs(intake_store)
