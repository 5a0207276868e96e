from mandiscan import analyse
from mandiscan.backend.transactions import transact
from mandiscan.cases import records
from mandiscan.cases.calibration.settling import settle
from mandiscan.clinics import units
from mandiscan.clinics.principals import Principal
from mandiscan.schemas.options import Options
from mandiscan.schemas.saved_units import ClinicUnit
from mandiscan.schemas.units import unit_of
from tests.support.crowd import store_as_case
from tests.support.outcomes import made_up
from tests.support.pictures import MM_PER_PX, bare_png


def test_a_result_whose_model_was_deleted_does_not_stop_the_others(store):
    result = analyse(bare_png())
    unit = unit_of(None, None, size_px=result.size_px)
    cases = [
        made_up("north", unit=unit, result=result, options=Options(model=name)) for name in ("gone", None)
    ]
    transact(store, lambda tx: [store_as_case(tx, record) for record in cases])
    saved = units.save(store, "north", ClinicUnit(size_px=result.size_px, mm_per_px=MM_PER_PX))
    staff = Principal(kind="person", id="someone", clinic="north", role="staff")

    queued = settle(store, staff, saved, all_estimated=True).queued

    assert [one.rerun_of for one in records.read_many(store, queued)] == [cases[1].id]
