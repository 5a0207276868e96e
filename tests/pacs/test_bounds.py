"""What a sender may offer, and how much of the service it may take."""

import gzip
import io
import socket
import struct
from contextlib import ExitStack

from pydicom import uid
from pynetdicom import AE, build_context

from tests.support.instances import as_bytes, panoramic
from tests.support.pacs import MULTIPART, OTHER_FAILURES, latest, multipart, stow


def associate(caller, *offers, title=None):
    contexts = [
        build_context(uid.CTImageStorage, list(offer)) for offer in offers or [[uid.ExplicitVRLittleEndian]]
    ]
    return AE(title or caller.name).associate("127.0.0.1", caller.service.dicom_port, contexts)


def connect(caller):
    return socket.create_connection(("127.0.0.1", caller.service.dicom_port), timeout=5)


def test_a_lossless_syntax_is_chosen_wherever_one_is_offered(caller):
    unknown = "1.2.3.4"
    association = associate(
        caller,
        [uid.JPEGBaseline8Bit, uid.JPEG2000, uid.JPEGLSLossless, uid.ExplicitVRLittleEndian],
        [unknown, uid.ImplicitVRLittleEndian],
        [unknown, uid.JPEG2000],
    )
    chosen = [context.transfer_syntax[0] for context in association.accepted_contexts]
    association.release()
    assert chosen == [uid.JPEGLSLossless, uid.ImplicitVRLittleEndian, uid.JPEG2000]


def test_a_gzip_body_is_stored(clinic):
    dataset, headers = panoramic(), MULTIPART | {"Content-Encoding": "gzip"}
    body = gzip.compress(multipart(dataset), 1)
    assert clinic.client().post("/dicomweb/studies", content=body, headers=headers).status_code == 200
    assert latest(clinic)["study"]["uid"] == dataset.StudyInstanceUID


def test_a_name_of_four_million_values_is_refused(clinic):
    dataset = panoramic(PatientName="Name")
    dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    dataset.save_as(file := io.BytesIO(), implicit_vr=True, enforce_file_format=True)
    name = b"a\\" * 4_000_000
    long = file.getvalue().replace(b"\4\0\0\0Name", struct.pack("<I", len(name)) + name)
    assert len(long) > len(as_bytes(dataset)) + 7_000_000
    assert OTHER_FAILURES in stow(clinic, long, expect=409)


def test_a_pdu_of_any_stated_length_is_not_waited_for(caller):
    with connect(caller) as connection:
        connection.sendall(b"\x01\x00\xff\xff\xff\xff")
        assert connection.recv(100) == b""


def test_silent_connections_keep_no_caller_out(caller):
    with ExitStack() as stack:
        crowd = [stack.enter_context(connect(caller)) for _ in range(66)]
        association = associate(caller)
        assert association.is_established
        association.release()
        assert crowd[0].recv(100) == b""


def test_a_clinic_with_all_its_associations_open_keeps_no_other_out(caller):
    held = [associate(caller) for _ in range(33)]
    held.append(associate(caller, title=next(caller.service.titles)))
    outcomes = [association.is_established for association in held]
    for association in held:
        association.release()
    assert outcomes == [True] * 32 + [False, True]
