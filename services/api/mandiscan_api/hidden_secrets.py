"""The passwords, tokens and secrets of destinations and sources, which no answer shows."""

from typing import TypeVar

from mandiscan.pacs.peers import SECRETS, Peer
from mandiscan.schemas.codes import ErrorCode
from mandiscan_api.problems import Problem

HIDDEN = "*" * 16
AnyPeer = TypeVar("AnyPeer", bound=Peer)


def check_not_hidden(peer: Peer) -> None:
    if HIDDEN in dict(peer).values():  # copied from the list: anyone could sign with that
        raise Problem(
            422, ErrorCode.INVALID_REQUEST, "Give the secret itself, not the asterisks that hide it."
        )


def hidden(peer: AnyPeer) -> AnyPeer:
    return peer.model_copy(update={name: HIDDEN for name, value in peer if name in SECRETS and value})
