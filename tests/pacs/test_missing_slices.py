from mandiscan import analyse
from mandiscan.phantoms.cbct import Lesion, draw_jaw
from mandiscan.phantoms.cbct_series import series_datasets


def test_a_slice_that_never_arrived_is_mentioned_beside_a_region():
    slices = list(series_datasets(draw_jaw(voxel_mm=0.8, lesions=[Lesion("sclerotic", 36, 9)]).volume))
    del slices[-2]
    result = analyse(slices)
    assert result.regions
    assert "Slices are missing" in result.diagnosis.summary
