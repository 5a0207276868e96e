"""Fitted classifiers as plain numbers, scored on NumPy alone."""

from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

MAX_FEATURES = 64
MAX_SUPPORT_VECTORS = 5000
MAX_HIDDEN_UNITS = 256
_KERNEL_BLOCK = 50_000  # kernel values computed at a time: small enough to stay in the processor's cache

# Bounded, so that no file can make a score overflow.
Number = Annotated[float, Field(ge=-1e12, le=1e12)]
Positive = Annotated[float, Field(ge=1e-12, le=1e12)]
Vector = Annotated[list[Number], Field(min_length=1, max_length=MAX_FEATURES, fail_fast=True)]


class Stored(BaseModel):
    """A part of a model file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _sigmoid(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(x / 2)  # unlike 1 / (1 + exp(-x)), it cannot overflow


class Svm(Stored):
    """A support vector machine with the kernel exp(-gamma |x - v|^2)."""

    type: Literal["svm"] = "svm"
    c: Positive
    gamma: Positive
    vectors: list[Vector] = Field(min_length=1, max_length=MAX_SUPPORT_VECTORS, fail_fast=True)
    weights: list[Number] = Field(max_length=MAX_SUPPORT_VECTORS, fail_fast=True)
    intercept: Number

    def takes(self, features: int) -> bool:
        return len(self.weights) == len(self.vectors) and all(len(v) == features for v in self.vectors)

    def margins(self, x: Floats) -> Floats:
        vectors, weights = np.array(self.vectors), np.array(self.weights)
        # -gamma |x - v|^2 as one matrix product, of [x, |x|^2, 1] and gamma [2v, -1, -|v|^2].
        left = np.column_stack([x, (x**2).sum(axis=1), np.ones(len(x))])
        right = self.gamma * np.vstack([2 * vectors.T, -np.ones(len(vectors)), -(vectors**2).sum(axis=1)])
        margins = np.empty(len(x))
        step = _KERNEL_BLOCK // len(vectors)
        for start in range(0, len(x), step):
            kernel = left[start : start + step] @ right
            np.exp(kernel.clip(-60, 0, out=kernel), out=kernel)  # exp is slow where it underflows
            margins[start : start + step] = kernel @ weights
        return margins + self.intercept


class Network(Stored):
    """A feed-forward network with one hidden layer of log-sigmoid units."""

    type: Literal["network"] = "network"
    hidden_weights: list[Vector] = Field(min_length=1, max_length=MAX_HIDDEN_UNITS, fail_fast=True)
    hidden_biases: list[Number] = Field(max_length=MAX_HIDDEN_UNITS, fail_fast=True)
    weights: list[Number] = Field(max_length=MAX_HIDDEN_UNITS, fail_fast=True)
    intercept: Number

    def takes(self, features: int) -> bool:
        units_agree = len(self.weights) == len(self.hidden_biases) == len(self.hidden_weights)
        return units_agree and all(len(unit) == features for unit in self.hidden_weights)

    def margins(self, x: Floats) -> Floats:
        hidden = _sigmoid(x @ np.array(self.hidden_weights).T + self.hidden_biases)
        return np.asarray(hidden @ self.weights + self.intercept)


class Scaling(Stored):
    """Holds each feature within the range seen in training, then standardises it.

    Far from its training data a Gaussian SVM falls back to its intercept, so without the limits
    a cortex thinner than any in the cohort could score as healthy.
    """

    low: Vector
    high: Vector
    centre: Vector
    spread: list[Positive] = Field(max_length=MAX_FEATURES, fail_fast=True)

    def apply(self, features: ArrayLike) -> Floats:
        held = np.clip(np.asarray(features, dtype=np.float64), self.low, self.high)
        return np.asarray((held - self.centre) / self.spread)


class Scorer(Stored):
    scaling: Scaling
    classifier: Svm | Network = Field(discriminator="type")

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        scaling, features = self.scaling, len(self.scaling.centre)
        lengths = {len(scaling.low), len(scaling.high), len(scaling.spread)}
        if lengths != {features} or not self.classifier.takes(features):
            raise ValueError("its lists of numbers differ in length")
        return self

    def scores(self, features: ArrayLike) -> Floats:
        """From (n, d) features to (n,) scores in 0..1. Higher is more suspect; 0.5 is the boundary."""
        return _sigmoid(self.classifier.margins(self.scaling.apply(features)))
