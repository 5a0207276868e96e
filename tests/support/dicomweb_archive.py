"""A DICOMweb archive with the faults that Orthanc cannot be made to have."""

import json
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from pydicom import Dataset

from tests.support.pacs import MULTIPART, multipart
from tests.support.servers import serving

_LEVELS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
_COUNTS = ("NumberOfStudyRelatedInstances", "NumberOfSeriesRelatedInstances", "InstanceNumber")
_RETURNED = ("StudyDate", "PatientID", "Modality", "Rows", "Columns")


class Archive(ThreadingHTTPServer):
    """It pages by `page`, matches on UIDs alone, and tells neither age nor body part."""

    daemon_threads = True

    def __init__(self, datasets, page=100):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.datasets, self.page = datasets, page
        self.status = None  # to answer every request with
        self.fails_on = lambda path: False
        self.spoil = lambda datasets, body: body
        self.retrieved = []
        self.source = {"type": "dicomweb", "url": f"http://127.0.0.1:{self.server_port}"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        words, query = url.path.strip("/").split("/"), parse_qs(url.query)
        uids = words[1::2] or query.get("StudyInstanceUID", [])
        found = [
            one
            for one in self.server.datasets
            if all(one.get(a) == b for a, b in zip(_LEVELS, uids, strict=False))
        ]
        if self.server.status or self.server.fails_on(url.path):
            self._answer(self.server.status or 502, b"")
        elif len(words) % 2:
            self._list(found, len(words) // 2, int(query["offset"][0]))
        elif "transfer-syntax" in self.headers["Accept"]:
            self._answer(406, b"")
        else:
            self.server.retrieved += found
            self._answer(200, self.server.spoil(found, multipart(*found)), MULTIPART)

    def _list(self, found, level, offset):
        groups = defaultdict(list)
        for dataset in found:
            groups[dataset.get(_LEVELS[level])].append(dataset)
        matches = []
        for group in list(groups.values())[offset:][: self.server.page]:
            match = Dataset()
            match.update({keyword: group[0].get(keyword) for keyword in (_LEVELS[level], *_RETURNED)})
            match.update({_COUNTS[level]: len(group)})
            matches.append(match.to_json_dict() | {"00100030": {"vr": "DA", "Value": "malformed"}})
        self._answer(200, json.dumps(matches).encode()) if matches else self._answer(204, b"")

    def _answer(self, status, body, headers=None):
        self.send_response(status)
        for header in (headers or {}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def dicomweb_archive(datasets, **settings):
    return serving(Archive(datasets, **settings))
