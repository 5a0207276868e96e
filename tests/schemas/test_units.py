from mandiscan.schemas.units import UnitScale, closest_match, unit_of

PICTURE = unit_of(None, None, size_px=(2900, 1250))


def test_a_unit_is_known_by_its_names_whatever_the_size():
    assert unit_of("Acme", "Pan 1", size_px=(10, 5)).id == unit_of("ACME", "pan 1", size_px=(12, 5)).id
    assert unit_of("Acme", "Pan 1", "7").id != unit_of("Acme", "Pan 1", "8").id
    assert unit_of("Acme", "ACME Pan 1", "7").name == "ACME Pan 1 no. 7"
    assert unit_of(None, None) is None


def test_the_most_specific_saved_scale_applies():
    make = UnitScale(manufacturer="Acme", mm_per_px=0.08)
    model = UnitScale(manufacturer="acme", model="Pan 1", mm_per_px=0.09)
    one = UnitScale(manufacturer="acme", model="Pan 1", serial_number="7", mm_per_px=0.07)
    saved = [make, model, one]
    assert closest_match(saved, unit_of("ACME", "PAN 1", "7")) == one
    assert closest_match(saved, unit_of("ACME", "PAN 1", "8")) == model
    assert closest_match(saved, unit_of("Acme", "Pan 2")) == make
    assert closest_match(saved, PICTURE) is None


def test_a_pictures_scale_is_for_pictures_of_that_size_alone():
    saved = [UnitScale(size_px=(2900, 1250), mm_per_px=0.08)]
    assert closest_match(saved, PICTURE) == saved[0]
    assert closest_match(saved, unit_of(None, None, size_px=(2900, 1251))) is None
    assert closest_match(saved, unit_of("Acme", None, size_px=(2900, 1250))) is None
