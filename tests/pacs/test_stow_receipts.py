import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mandiscan.network.attempts import AttemptFailed
from mandiscan_worker.delivery.stow_receipts import check_receipt

UID = "1.2.3"
REFERENCED, FAILED, OTHER_FAILURES, INSTANCE, REASON = (
    "00081199",
    "00081198",
    "0008119A",
    "00081155",
    "00081197",
)


def as_json(sequence, tag, value):
    return json.dumps({sequence: {"vr": "SQ", "Value": [{tag: {"Value": [value]}}]}}).encode()


def as_xml(sequence, tag, value):
    return (
        '<?xml version="1.0"?><NativeDicomModel xmlns="http://dicom.nema.org/PS3.19/models/NativeDICOM">'
        f'<DicomAttribute tag="{sequence}" vr="SQ"><Item number="1"><DicomAttribute tag="{tag}">'
        f'<Value number="1">{value}</Value></DicomAttribute></Item></DicomAttribute></NativeDicomModel>'
    ).encode()


@pytest.mark.parametrize("form", [as_json, as_xml])
def test_only_the_list_says_what_is_stored(form):
    check_receipt(200, form(REFERENCED, INSTANCE, UID), UID)
    check_receipt(409, form(FAILED, REASON, 45070), UID)
    for listed, why in (
        ((REFERENCED, INSTANCE, "1.2.4"), "did not list"),
        ((FAILED, REASON, 0xA700), "0xA700"),
        ((FAILED, INSTANCE, UID), "as failed"),
        ((OTHER_FAILURES, REASON, 0xC000), "0xC000"),
    ):
        with pytest.raises(AttemptFailed, match=why):
            check_receipt(202, form(*listed), UID)


@pytest.mark.parametrize(
    "body", [b"", b"OK", b"{}", b"[]", b"<html><p>Sign in", b"<html/>", b"[" * 9999], ids=len
)
def test_a_200_with_no_list_is_no_delivery(body):
    with pytest.raises(AttemptFailed):
        check_receipt(200, body, UID)


@given(
    st.recursive(
        st.none() | st.floats() | st.text(max_size=3),
        lambda inner: (
            st.lists(inner, max_size=2)
            | st.dictionaries(st.sampled_from([FAILED, REFERENCED, REASON, INSTANCE, "Value"]), inner)
        ),
    )
)
def test_any_answer_ends_in_a_verdict(answer):
    with suppress(AttemptFailed):
        check_receipt(200, json.dumps(answer).encode(), UID)
