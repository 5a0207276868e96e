"""Build a pydicom data set from its attributes' keywords."""

from typing import Any

from pydicom import Dataset


def dataset_of(**attributes: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset
