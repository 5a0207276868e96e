"""Has pynetdicom's two threads wait for what is about to come.

Left alone, each looks once a millisecond. A caller sends a slice only when the last has been answered, so
those pauses would add up to a third of a scan's transfer.
"""

import select
from contextlib import suppress
from queue import Empty
from typing import Any

from pynetdicom import evt
from pynetdicom.association import Association

# After this long the thread goes back to its usual round, in which it sees a release, an abort or a timeout.
PATIENCE_S = 0.005
# The state machine's actions that send and receive a P-DATA-TF PDU (PS3.8 9.2.2)
_SENT, _RECEIVED = "DT-1", "DT-2"


def wait_instead_of_polling(association: Association) -> None:
    def next_request(block: bool = False) -> Any:
        with suppress(Empty):
            return association.dimse.msg_queue.get(timeout=association.dimse_timeout if block else PATIENCE_S)
        return None, None

    association.dimse.get_msg = next_request  # type: ignore[method-assign]
    association.bind(evt.EVT_FSM_TRANSITION, _wait_for_next_pdu)


def _wait_for_next_pdu(event: Any) -> None:
    """Runs in the thread that owns the socket, which pauses only after a round with nothing to do."""
    link, outgoing = event.assoc.dul.socket, event.assoc.dul.to_provider_queue
    if event.action == _RECEIVED and not event.assoc.dimse.message:  # a request is whole: our answer is next
        with outgoing.not_empty:
            outgoing.not_empty.wait_for(lambda: outgoing.queue, PATIENCE_S)
    elif event.action in (_SENT, _RECEIVED) and outgoing.empty() and not link.ready:
        with suppress(OSError, TypeError, ValueError):  # it has been closed, which pynetdicom will find
            select.select([link.socket], [], [], PATIENCE_S)
