from datetime import UTC, datetime

import pytest

from mandiscan import analyse
from mandiscan.backend import keyspace
from mandiscan.backend.transactions import transact
from mandiscan.cases import records
from mandiscan.cases.calibration.migrations import defaults_to_units
from mandiscan.cases.records import Record
from mandiscan.clinics import keys, units
from mandiscan.runtime.settings import Settings
from mandiscan.schemas.header import Study
from mandiscan.schemas.options import Options
from mandiscan.schemas.units import unit_of
from mandiscan_cli.private_redis import connected
from tests.support.crowd import store_as_case
from tests.support.pictures import bare_png

OURS, OTHER = unit_of(None, None, size_px=(2900, 1250)), unit_of(None, None, size_px=(2440, 1280))
ACME = unit_of("Acme", "Pan")
# A key's results, as (unit, how it got its scale), and the unit that its default was meant for.
HISTORIES = {
    "entered on one, then spread": ([(OURS, "entered"), (OTHER, "saved"), (OTHER, "saved")], OURS),
    "used by one most": ([(OTHER, "saved"), (OURS, "saved"), (OURS, "saved")], OURS),
    "spread to DICOM": ([(ACME, "saved"), (ACME, "saved"), (OURS, "saved")], OURS),
    "only DICOM": ([(ACME, "saved")], ACME),
    "not used yet": ([(OURS, "estimated"), (ACME, "estimated")], OURS),
    "no images": ([], None),
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with connected(Settings(data_dir=tmp_path_factory.mktemp("units"))) as private:
        yield private


@pytest.fixture(scope="module")
def results():
    known = analyse(bare_png(), mm_per_px=0.12)
    scale = known.scale.model_copy(
        update={"detail": "The pixel size at the patient is as saved for the unit."}
    )
    return {
        "entered": known,
        "saved": known.model_copy(update={"scale": scale}),
        "estimated": analyse(bare_png()),
    }


@pytest.mark.parametrize(("history", "meant"), HISTORIES.values(), ids=HISTORIES)
def test_a_keys_default_becomes_the_scale_of_one_unit(store, results, history, meant):
    clinic = records.new_id()
    key = keys.create(store, clinic, "staff")[1]
    default = f'{{"mm_per_px":0.12,"manufacturer":null,"model":null,"key_id":"{key.id}","id":"kept"}}'
    store.redis.set(keyspace.clinic_setting(clinic, "units"), f'{{"version":1,"value":[{default}]}}')
    for unit, how in history:
        record = Record(
            id=records.new_id(),
            case_id="",
            clinic=clinic,
            created_at=datetime.now(UTC),
            sender=key.id,
            source="rerun" if how == "entered" else "rest",
            options=Options(mm_per_px=0.12 if how == "entered" else None),
            status="succeeded",
            study=Study(unit=unit),
            result=results[how],
        )
        transact(store, lambda tx, record=record: store_as_case(tx, record))

    for _ in range(2):
        list(defaults_to_units(store))
        (saved,) = units.UNITS.get(store, clinic)
        assert (saved.id, saved.mm_per_px, saved.unit) == ("kept", 0.12, meant)
        assert saved.key_id == (None if meant else key.id)
