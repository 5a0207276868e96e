import contextlib
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mandiscan.classifiers.catalogue import BUILT_IN, built_in_model, find_model, fit_for_use
from mandiscan.classifiers.model import MAX_MODEL_BYTES, load_model, parse_model
from mandiscan.schemas.errors import Refusal
from tests.support.cohorts import trained_model


@pytest.fixture(scope="module", params=["svm", "network"])
def model(request, tmp_path_factory):
    return trained_model(tmp_path_factory.mktemp("model"), classifier=request.param, patients=20)


def refusal_of(data):
    with pytest.raises(Refusal) as caught:
        parse_model(data if isinstance(data, bytes) else json.dumps(data).encode())
    return caught.value


def test_a_saved_model_comes_back_whole(model, tmp_path):
    model.save(tmp_path / "model.json")
    assert load_model(tmp_path / "model.json") == model
    assert find_model("panoramic", str(tmp_path / "model.json")) == model


@pytest.mark.parametrize(
    ("change", "code", "reason"),
    [
        ({"features_version": 0}, "model_incompatible", "version 0 of the panoramic features"),
        ({"feature_names": ["mean", "variance", "skewness", "age"]}, "model_incompatible", "measure (age)"),
        ({"format_version": 2, "new": 1}, "model_incompatible", "format that this release cannot read"),
        ({"feature_names": ["mean"] * 4}, "model_invalid", "each of the scorer's features once"),
        ({"feature_names": ["mean"]}, "model_invalid", "each of the scorer's features once"),
        ({"threshold": float("nan")}, "model_invalid", "threshold"),
        ({"threshold": "0.5"}, "model_invalid", "threshold"),
        ({"name": "../own"}, "model_invalid", "name"),
    ],
)
def test_a_model_for_something_else_is_refused_with_the_reason(model, change, code, reason):
    refusal = refusal_of(model.model_dump() | change)
    assert refusal.code == code
    assert reason in refusal.detail


@pytest.mark.parametrize(
    "data", [b"", b"[]", b"\xff\xfe", b"[" * 100_000, pickle.dumps({"name": "own"})], ids=len
)
def test_other_files_are_refused(data):
    assert refusal_of(data).code == "model_invalid"


def test_a_file_past_the_limit_is_refused(model):
    assert refusal_of(model.model_dump_json().encode().ljust(MAX_MODEL_BYTES + 1)).code == "model_too_large"


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from([1e12, -1e12, 1e-12])
    | st.text(),
    lambda inner: st.lists(inner, max_size=5),
    max_leaves=6,
)


@settings(max_examples=150)
@given(st.data())
def test_a_changed_file_is_refused_or_still_scores_within_0_and_1(model, data):
    parent = stored = json.loads(model.model_dump_json())
    key = data.draw(st.sampled_from([*stored, *["scorer"] * 20]))
    while isinstance(parent[key], dict | list) and data.draw(st.integers(0, 4)):
        parent = parent[key]
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
    if data.draw(st.integers(0, 4)):
        parent[key] = data.draw(VALUES)
    else:
        del parent[key]
    with contextlib.suppress(Refusal), np.errstate(over="raise", invalid="raise", divide="raise"):
        changed = parse_model(json.dumps(stored).encode())
        scores = changed.scores([[3.5, 0.05, 0, 0], [1e9, -1e9, 0, 0]])
        assert ((scores >= 0) & (scores <= 1)).all()
        assert changed.used(scores[0]).name == changed.name


@pytest.mark.parametrize("name", [name for name in BUILT_IN if name != "cutoffs"])
def test_the_shipped_models_load_and_say_that_they_are_simulated(name):
    shipped = find_model(BUILT_IN[name], name)
    assert (shipped.name, shipped.kind) == (name, BUILT_IN[name])
    assert shipped.used(0.5).simulated


def test_the_default_for_panoramics_is_the_cutoffs():
    assert find_model("panoramic", None) is find_model("panoramic", "cutoffs") is None


@pytest.mark.parametrize(
    ("kind", "name", "code"),
    [
        ("cbct", "cutoffs", "model_wrong_kind"),
        ("cbct", "hac-svm-simulated", "model_wrong_kind"),
        ("panoramic", "unheard-of", "model_not_found"),
        ("panoramic", "missing.json", "model_not_found"),
        ("panoramic", "é" * 255, "model_not_found"),
        ("panoramic", "a\0.json", "model_not_found"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_choice(kind, name, code):
    with pytest.raises(Refusal) as caught:
        find_model(kind, name)
    assert caught.value.code == code


def test_a_servers_choice_is_never_a_path(model, tmp_path):
    model.save(tmp_path / "model.json")
    with pytest.raises(Refusal, match="no model of that name"):
        built_in_model("panoramic", str(tmp_path / "model.json"))


def test_using_a_model_loads_no_heavy_library():
    code = (
        "import sys, mandiscan.classifiers.catalogue; print(*{'scipy', 'sklearn', 'cv2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""


def test_a_file_of_the_first_version_opens_and_is_used_while_its_features_exist(model):
    kept = parse_model(json.dumps(model.model_dump() | {"features_version": 1}).encode())
    assert fit_for_use(kept) == (kept, [])

    names = ["mean", "variance", "skewness", "retired"]
    outdated = parse_model(json.dumps(kept.model_dump() | {"feature_names": names}).encode())
    default, (warning,) = fit_for_use(outdated)
    assert (default, warning.code) == (None, "model_needs_retraining")
