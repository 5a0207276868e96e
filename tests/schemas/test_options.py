import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from mandiscan.schemas.options import Options


def test_values_as_people_type_them():
    typed = Options(
        mm_per_px=" 0,1 ", age="67,5", sex="female", roi_left="(10, 20; 300 300)", patient_id="", model=" "
    )
    assert typed == Options(mm_per_px=0.1, age=67.5, sex="F", roi_left=(10, 20, 300, 300))


@pytest.mark.parametrize(
    "wrong",
    [
        {"mm_per_px": "nan"},
        {"mm_per_px": 0},
        {"magnification": 125},
        {"roi_left": "1,2,3"},
        {"mm_per_pixel": 0.1},
    ],
)
def test_a_wrong_value_or_name_is_an_error(wrong):
    with pytest.raises(ValidationError):
        Options(**wrong)


@given(
    st.dictionaries(st.sampled_from(list(Options.model_fields)), st.text() | st.floats().map(str), max_size=2)
)
def test_any_text_is_refused_or_survives_being_stored(fields):
    with contextlib.suppress(ValidationError):
        options = Options(**fields)
        assert Options.model_validate(options.model_dump(mode="json")) == options
