"""The models that a clinic has uploaded, and which one is its default for each kind of image."""

from functools import lru_cache

from pydantic import BaseModel, Field

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction, transact
from mandiscan.classifiers.card import Card
from mandiscan.classifiers.catalogue import BUILT_IN, DEFAULTS, built_in_model, check_kind
from mandiscan.classifiers.model import Model, is_name, retraining_reason
from mandiscan.clinics import audit
from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.options import Kind

MAX_MODELS = 50  # for each clinic: Redis holds them in memory


class ModelInfo(BaseModel):
    """A model without its numbers."""

    name: str
    kind: Kind
    built_in: bool = False
    active: bool = Field(False, description="It judges the clinic's uploads of its kind that name no model.")
    features_version: int | None = None
    feature_names: tuple[str, ...] = ()
    threshold: float | None = None
    card: Card | None = Field(None, description="Null for `cutoffs`, which are published limits of width.")
    needs_retraining: bool = Field(
        False, description="Its features are gone. The default judges in its place."
    )
    unusable: str | None = Field(None, description="Why it needs retraining, if it does.")


def choose(store: Store, clinic: str, kind: Kind, name: str | None) -> Model | None:
    """The model for an analysis; None stands for the cut-offs. A name is never taken for a path."""
    name = name or store.redis.hget(keyspace.active_models(clinic), kind)
    if name is None or (text := _stored(store, clinic, name)) is None:
        return built_in_model(kind, name)
    model = _parse(text)
    check_kind(model.name, model.kind, kind)
    return model


def exists(store: Store, clinic: str, name: str) -> bool:
    return name in BUILT_IN or (
        is_name(name) and bool(store.redis.hexists(keyspace.model_files(clinic), name))
    )


def available(store: Store, clinic: str) -> list[ModelInfo]:
    """The built-in models, then the clinic's own."""
    own = sorted(store.redis.hgetall(keyspace.model_infos(clinic)).items())
    infos = [*map(_built_in_info, BUILT_IN), *(ModelInfo.model_validate_json(text) for _, text in own)]
    active = store.redis.hgetall(keyspace.active_models(clinic))
    return [_with_state(info, active) for info in infos]


def describe(store: Store, clinic: str, name: str) -> ModelInfo:
    if name in BUILT_IN:
        info = _built_in_info(name)
    elif is_name(name) and (text := store.redis.hget(keyspace.model_infos(clinic), name)):
        info = ModelInfo.model_validate_json(text)
    else:
        raise Refusal(ErrorCode.MODEL_NOT_FOUND, "The clinic has no model of that name.")
    return _with_state(info, store.redis.hgetall(keyspace.active_models(clinic)))


def add(store: Store, clinic: str, actor: str, model: Model) -> bool:
    """Whether it is new. Results name their model, so an upload never changes what a name stands for."""
    text = model.model_dump_json()

    def body(tx: Transaction) -> bool:
        tx.watch(keyspace.model_files(clinic))
        if (stored := _stored(store, clinic, model.name)) == text:
            return False
        if stored or model.name in BUILT_IN:
            raise Refusal(
                ErrorCode.MODEL_NAME_TAKEN, "Another model has that name. Train this one with a new --name."
            )
        if store.redis.hlen(keyspace.model_files(clinic)) >= MAX_MODELS:
            raise Refusal(
                ErrorCode.TOO_MANY_MODELS, f"A clinic may keep {MAX_MODELS} models. Delete one first."
            )
        tx.write.hset(keyspace.model_files(clinic), model.name, text)
        tx.write.hset(keyspace.model_infos(clinic), model.name, _info(model).model_dump_json())
        audit.add(tx, clinic, actor, "added model", model.name)
        return True

    return transact(store, body)


def activate(store: Store, clinic: str, actor: str, name: str) -> None:
    def body(tx: Transaction) -> None:
        tx.watch(keyspace.model_files(clinic))
        info = describe(store, clinic, name)
        if info.unusable:
            raise Refusal(ErrorCode.MODEL_INCOMPATIBLE, info.unusable)
        tx.write.hset(keyspace.active_models(clinic), info.kind, name)
        audit.add(tx, clinic, actor, "activated model", name)

    transact(store, body)


def remove(store: Store, clinic: str, actor: str, name: str) -> None:
    def body(tx: Transaction) -> None:
        tx.watch(keyspace.model_files(clinic), keyspace.active_models(clinic))
        info = describe(store, clinic, name)
        if info.built_in:
            raise Refusal(ErrorCode.MODEL_BUILT_IN, "A built-in model cannot be deleted.")
        if info.active:
            raise Refusal(
                ErrorCode.MODEL_ACTIVE, "This is the clinic's default model. Activate another first."
            )
        tx.write.hdel(keyspace.model_files(clinic), name)
        tx.write.hdel(keyspace.model_infos(clinic), name)
        audit.add(tx, clinic, actor, "deleted model", name)

    transact(store, body)


@lru_cache(maxsize=8)
def _parse(text: str) -> Model:
    return Model.model_validate_json(text)


def _info(model: Model) -> ModelInfo:
    return ModelInfo.model_validate(model, from_attributes=True)


def _built_in_info(name: str) -> ModelInfo:
    model = built_in_model(BUILT_IN[name], name)
    return _info(model) if model else ModelInfo(name=name, kind=BUILT_IN[name])


def _with_state(info: ModelInfo, active: dict[Kind, str]) -> ModelInfo:
    info.built_in = info.name in BUILT_IN
    info.active = info.name == (DEFAULTS | active)[info.kind]
    if info.features_version is not None:
        info.unusable = retraining_reason(info.kind, info.features_version, info.feature_names)
        info.needs_retraining = bool(info.unusable)
    return info


def _stored(store: Store, clinic: str, name: str) -> str | None:
    text: str | None = store.redis.hget(keyspace.model_files(clinic), name) if is_name(name) else None
    return text
