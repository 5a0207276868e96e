"""Multipart bodies, options and DICOM headers, whole and damaged."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mandiscan.cases import records
from mandiscan.network.multipart import Multipart
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.options import Options
from mandiscan_api.problems import as_problem
from tests.support.service import panoramic_dicom

FORM = {"Content-Type": "multipart/form-data; boundary=xyz"}
AWKWARD = st.lists(
    st.sampled_from([b"\r", b"\n", b"\r\n", b"-", b"--", b"xy", b"\r\n--xy", b"\0"]) | st.binary(max_size=9)
)
PAYLOADS = AWKWARD.map(b"".join).filter(lambda payload: b"\r\n--xyz" not in b"\r\n" + payload)


def part(name, content, file_name=None):
    named = f'; filename="{file_name}"' if file_name is not None else ""
    return (
        f'--xyz\r\nContent-Disposition: form-data; name="{name}"{named}\r\n\r\n'.encode() + content + b"\r\n"
    )


def form(*parts):
    return b"".join(parts) + b"--xyz--\r\n"


def parsed(body, piece_size):
    parts = []
    parser = Multipart(
        FORM["Content-Type"], lambda _: parts.append(bytearray()), lambda data: parts[-1].extend(data), list
    )
    for start in range(0, len(body), piece_size):
        parser.write(body[start : start + piece_size])
    parser.finish()
    return parts


@pytest.fixture(scope="module")
def clinic(service):
    return service.new_clinic()


@settings(max_examples=300)
@given(st.lists(PAYLOADS, min_size=1, max_size=4), st.integers(1, 80))
def test_parts_arrive_whole_however_the_body_is_cut_into_pieces(payloads, piece_size):
    assert parsed(form(*(part("file", payload) for payload in payloads)), piece_size) == payloads


def test_a_body_that_stops_short_anywhere_is_refused():
    body = form(part("file", b"first"), part("file", b"second")).rstrip()
    for length in range(len(body)):
        with pytest.raises(Refusal) as refused:
            parsed(body[:length], 7)
        assert as_problem(refused.value).status_code == 400


@settings(max_examples=200)
@given(
    st.lists(st.tuples(st.integers(0, 230), st.integers(0, 6), st.binary(max_size=4)), min_size=1, max_size=3)
)
def test_a_mutated_body_is_taken_or_refused(clinic, edits):
    body = bytearray(form(part("age", b"70"), part("file", b"image", "a.png"), part("sex", b"F")))
    for start, length, replacement in edits:
        body[start : start + length] = replacement
    response = clinic.client().post("/v1/analyses", content=bytes(body), headers=FORM)
    assert response.status_code in (202, 400, 422), response.text


NUMBERS = st.sampled_from(
    ["nan", "inf", "-1", "1e999", "0,1", "1,2", "1,2,3,4", "٣", "1" * 5000, "true", "{}"]
)


@settings(max_examples=200)
@given(
    st.dictionaries(
        st.sampled_from(list(Options.model_fields)) | st.text(max_size=5), NUMBERS | st.text(), max_size=3
    ),
    st.booleans(),
)
def test_any_options_are_taken_or_refused(clinic, options, in_query):
    where = {"params" if in_query else "data": options}
    response = clinic.client().post("/v1/analyses", files={"file": b"image"}, **where)
    assert response.status_code in (202, 400, 422), response.text
    if response.status_code == 202:
        assert clinic.ended(response.json()["id"])["error"]["code"] == "unsupported_format"


@pytest.mark.parametrize(
    ("body", "code", "named"),
    [
        (form(part("age", b"70")), "no_file", "`file`"),
        (form(part("file", b"", "")), "no_file", "`file`"),
        (form(part("file", b"x"), part("mm_per_pixel", b"0.1")), "invalid_options", "mm_per_pixel"),
        (form(part("file", b"x"), part("mm_per_px", b"100")), "invalid_options", "mm_per_px"),
        (form(part("file", b"x"), part("age", b"7"), part("age", b"70")), "invalid_options", "twice"),
        (form(part("file", b"x"), part("patient_name", b"M\xfcller")), "invalid_options", "UTF-8"),
        (form(part("image", bytes(9000))), "invalid_options", "`file`"),
        (form(part("file", b"x"), *[part("age", b"")] * 200), "too_many_parts", "100"),
        (form(part("file", b"x"))[:-12], "truncated_body", "again"),
        (b"no boundary here", "truncated_body", "boundary"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_form_names_its_cause(clinic, body, code, named):
    problem = clinic.client().post("/v1/analyses", content=body, headers=FORM).json()
    assert problem["code"] == code
    assert named in problem["detail"]


def test_more_than_a_thousand_files_are_stored_in_order(service, clinic):
    contents = [str(number).encode() for number in range(1500)]
    record = records.read(service.store, clinic.submit(*contents).json()["id"])
    assert [service.store.storage.get(file.name) for file in record.files] == contents


@given(st.lists(st.tuples(st.integers(128, 1300), st.binary(min_size=1, max_size=3)), min_size=1, max_size=4))
def test_a_mutated_dicom_header_ends_in_a_result_or_a_refusal(clinic, edits):
    image = bytearray(panoramic_dicom(mm_per_px=0.2))
    for start, replacement in edits:
        image[start : start + len(replacement)] = replacement
    analysis = clinic.analyse(bytes(image))
    assert analysis["result"] or analysis["error"]["code"] not in ("internal_error", "worker_lost")
    assert clinic.client().get(f"/v1/analyses/{analysis['id']}/sr.dcm").status_code < 500
