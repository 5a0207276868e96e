"""The other side of a health record: a FHIR server, an MLLP receiver, and a strict HL7 parser."""

import os
import socketserver
import subprocess
from contextlib import contextmanager
from pathlib import Path

import hl7
import httpx
import pytest
from hl7apy.consts import VALIDATION_LEVEL
from hl7apy.parser import parse_message

from tests.support.outside import missing, program
from tests.support.servers import serving

MEDPLUM = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "mandiscan-ci/fhir/node_modules")


@pytest.fixture(scope="session")
def fhir():
    """A client of a server that validates each resource against R4's definitions, and runs transactions."""
    if not MEDPLUM.is_dir():
        missing("Medplum is not installed: .ci/run does that")
    command = [program("node"), Path(__file__).with_name("fhir_server.cjs")]
    environment = os.environ | {"NODE_PATH": str(MEDPLUM)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as server:
        try:
            with httpx.Client(base_url=f"http://127.0.0.1:{int(server.stdout.readline())}") as client:
                yield client
        finally:
            server.terminate()


def search(fhir, resource_type, **parameters):
    found = fhir.get(f"/{resource_type}", params=parameters | {"_count": 1000}).raise_for_status().json()
    return [entry["resource"] for entry in found.get("entry", [])]


def filed(fhir, patient_id, resource_type="DiagnosticReport"):
    """The resources of the one patient who has this ID."""
    (patient,) = [each for each in search(fhir, "Patient") if each["identifier"][0]["value"] == patient_id]
    return search(fhir, resource_type, subject=f"Patient/{patient['id']}")


def valid_oru(text):
    """The parsed message, once HL7apy has found its structure, types and lengths to be those of 2.5.1."""
    strict = parse_message(text, validation_level=VALIDATION_LEVEL.STRICT)
    assert (strict.name, strict.version, strict.validate()) == ("ORU_R01", "2.5.1", True)
    return hl7.parse(text)


def results_of(message):
    """Each OBX's value and status, by its code and, for a region, its number."""
    return {
        f"{obx[3][0][0]}{obx[4]}": (message.unescape(str(obx[5])), str(obx[11]))
        for obx in message.segments("OBX")
    }


def acknowledge(code="AA", control_id=None):
    def answer(text):
        msa = f"MSA|{code}|{control_id or text.split('|')[9]}"
        return f"\x0bMSH|^~\\&|EHR||MANDISCAN||20260304120000||ACK^R01^ACK|1|P|2.5.1\r{msa}\r\x1c\r".encode()

    return answer


@contextmanager
def mllp_receiver(*answers):
    """Gives these answers in turn, then accepts. None keeps silent. Yields its port and the messages."""
    received, waiting = [], list(answers)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            frame = b""
            while not frame.endswith(b"\x1c\r") and (piece := self.request.recv(65536)):
                frame += piece
            assert frame.startswith(b"\x0b")
            received.append(frame[1:-2].decode())
            if answer := waiting.pop(0) if waiting else acknowledge():
                self.request.sendall(answer(received[-1]))
            else:
                self.request.recv(1)  # until the sender gives up

    with serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)) as server:
        yield server.server_address[1], received
