import socket
import ssl
import subprocess
from contextlib import contextmanager

import pytest
from pydantic import ValidationError
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian
from pynetdicom import AE, ALL_TRANSFER_SYNTAXES, build_context, evt

from mandiscan.runtime.settings import Settings
from tests.support.instances import as_bytes, blank_slices, panoramic
from tests.support.pacs import (
    accepts_associations,
    certificate,
    dcmtk,
    jaw_slices,
    latest,
    listed,
    skip_reason,
    stow,
)
from tests.support.service import MANDISCAN, free_port, wait_for


def storescu(caller, folder, datasets, *options):
    paths = [folder / f"{number}.dcm" for number in range(len(datasets))]
    for path, dataset in zip(paths, datasets, strict=True):
        path.write_bytes(dataset if isinstance(dataset, bytes) else as_bytes(dataset))
    sent = dcmtk("storescu", "-aet", caller.name, *options, "127.0.0.1", caller.service.dicom_port, *paths)
    assert (sent.returncode, sent.stderr) == (0, "")


def associate(title, port, **options):
    entity = AE(title)
    entity.add_requested_context(CTImageStorage, ExplicitVRLittleEndian)
    return entity.associate("127.0.0.1", port, **options)


@contextmanager
def own_listener(service, **settings):
    port = free_port()
    env = service.env | {
        f"MANDISCAN_{name}": str(value) for name, value in {"DICOM_PORT": port, **settings}.items()
    }
    with subprocess.Popen([*MANDISCAN, "dicom"], env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "listener started" in process.stderr.readline()
            yield port
        finally:
            process.terminate()
    assert process.returncode == 0


def test_only_configured_callers_get_in(caller):
    port = caller.service.dicom_port
    assert dcmtk("echoscu", "-aet", caller.name, "-aec", "MANDISCAN", "127.0.0.1", port).returncode == 0
    for title in ("STRANGER", "AFAR"):  # the second is known, at another address
        assert "Calling AE Title Not Recognized" in dcmtk("echoscu", "-aet", title, "127.0.0.1", port).stderr
    assert not associate(caller.name, port, bind_address=("127.0.0.3", 0)).is_established
    known = associate("AFAR", port, bind_address=("127.0.0.2", 0))
    assert known.is_established
    known.release()


def test_callers_as_an_operator_writes_them():
    first, second = Settings(dicom_callers=" MY PACS@10.1.0.0/24 = north, CT@::1,").dicom_callers
    assert (first.ae_title, str(first.network), first.clinic) == ("MY PACS", "10.1.0.0/24", "north")
    assert (second.ae_title, str(second.network), second.clinic) == ("CT", "::1/128", "default")
    for wrong in ("PACS", "10.0.0.1", "PACS@host", f"{'A' * 17}@10.0.0.1", "PACS@10.0.0.1=a:b"):
        with pytest.raises(ValidationError):
            Settings(dicom_callers=wrong)


@pytest.mark.parametrize(
    ("convert", "propose"),
    [
        ("dcmconv +ti", "-xi"),
        ("dcmconv +tb", "-xb"),
        ("dcmconv +td", "-xd"),
        ("dcmcrle", "-xr"),
        ("dcmcjpeg +e1", "-xs"),
        ("dcmcjpeg +eb +un", "-xy"),
        ("dcmcjpls", "-xt"),
    ],
)
def test_storescu_in_each_transfer_syntax(caller, tmp_path, convert, propose):
    (tmp_path / "plain").write_bytes(as_bytes(panoramic()))
    assert dcmtk(*convert.split(), tmp_path / "plain", tmp_path / "packed").returncode == 0
    storescu(caller, tmp_path, [(tmp_path / "packed").read_bytes()], propose, "--required")
    analysis = latest(caller)
    assert analysis["source"] == "cstore"
    assert analysis["result"]["mcw"]["mm"] == pytest.approx(3.6, abs=0.3)


def test_every_transfer_syntax_and_a_private_class_are_accepted(caller):
    contexts = [build_context(CTImageStorage, syntax) for syntax in ALL_TRANSFER_SYNTAXES]
    contexts.append(build_context("2.25.1"))
    association = associate(caller.name, caller.service.dicom_port, contexts=contexts)
    assert len(association.accepted_contexts) == len(contexts)
    association.release()


def test_a_whole_study_over_several_associations_and_both_protocols(caller, tmp_path):
    slices, film, intraoral = jaw_slices(), panoramic(), panoramic(Modality="IO")
    storescu(caller, tmp_path, [film, intraoral, *slices[::-2]])
    storescu(caller, tmp_path, slices[-2::-2])
    assert latest(caller, len(slices))["result"]["diagnosis"]["label"] == "no_bone_changes"
    assert skip_reason(caller, intraoral) == "intraoral"
    before = len(listed(caller))
    stow(caller, film)
    assert len(listed(caller)) == before


def test_an_abort_between_slices_gives_no_verdict_until_the_rest_arrives(caller, tmp_path):
    slices = jaw_slices()
    storescu(caller, tmp_path, slices[:-3], "--abort")
    assert latest(caller, len(slices) - 3)["error"]["code"] == "series_incomplete"
    storescu(caller, tmp_path, slices[-3:])
    assert latest(caller, len(slices))["result"]["diagnosis"]["label"] == "no_bone_changes"


def test_a_connection_dropped_in_a_slice_gives_no_verdict(caller):
    *slices, last = jaw_slices()
    last.private_block(0x0009, "A unit", create=True).add_new(1, "OB", bytes(3_000_000))  # several PDUs
    with own_listener(caller.service, SERIES_QUIET_S=3) as port:
        association = associate(caller.name, port)
        assert {association.send_c_store(dataset).Status for dataset in slices} == {0}

        def drop(event):
            if len(event.data) > 100_000:
                association.dul.socket.socket.shutdown(socket.SHUT_RDWR)

        association.bind(evt.EVT_DATA_SENT, drop)
        assert "Status" not in association.send_c_store(last)
        assert latest(caller, len(slices))["error"]["code"] == "series_incomplete"


def test_an_instance_past_the_limit_is_cut_off_and_a_full_disk_is_no_success(caller):
    with own_listener(caller.service, MAX_UPLOAD_MB=1, MIN_FREE_MB=10**9) as port:
        association = associate(caller.name, port)
        assert association.send_c_store(blank_slices(1)[0]).Status == 0xA700
        assert "Status" not in association.send_c_store(blank_slices(1, size=2000)[0])
    assert listed(caller) == []


def test_tls_needs_a_trusted_certificate(caller, tmp_path):
    cert, key = certificate(tmp_path)
    trusting = ssl.create_default_context(cafile=cert)
    with own_listener(caller.service, DICOM_TLS_CERT=cert, DICOM_TLS_KEY=key, DICOM_TLS_CA=cert) as port:
        assert not accepts_associations(port, caller.name)
        assert not associate(caller.name, port, tls_args=(trusting, "127.0.0.1")).is_established
        with socket.create_connection(("127.0.0.1", port)):  # a handshake that never starts holds nobody up
            (path := tmp_path / "film").write_bytes(as_bytes(panoramic()))
            sent = dcmtk(
                "storescu", "+tls", key, cert, "+cf", cert, "-aet", caller.name, "127.0.0.1", port, path
            )
        assert sent.returncode == 0, sent.stderr
    wait_for(lambda: listed(caller))
