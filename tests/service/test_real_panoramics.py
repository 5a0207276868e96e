import pytest


@pytest.mark.parametrize("collection", ["abdi", "dc1000", "ufpel"])
def test_real_panoramics_get_a_width_on_both_sides_through_http(real_data, clinic, collection):
    paths = sorted((real_data / "panoramic" / collection).iterdir())
    analyses = [clinic.ended(id) for id in [clinic.submit(path.read_bytes()).json()["id"] for path in paths]]
    both = sum(bool(each["result"] and all(each["result"]["sides"].values())) for each in analyses)
    print(f"{collection}: {both} of {len(paths)}")
    assert both >= 0.95 * len(paths) > 0
