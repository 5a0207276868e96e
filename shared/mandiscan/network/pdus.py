"""A limit on DICOM's packets (PDUs), for either end of an association."""

import logging
import socket

from pynetdicom import evt

from mandiscan.runtime.settings import MB

log = logging.getLogger(__name__)

MAX_PDU_BYTES = MB  # what we ask for: each PDU costs a turn of pynetdicom's state machine
# Some peers overshoot the length that was agreed.
_REFUSED_PDU_BYTES = 16 * MB
# A command is a dozen short elements, and a caller waits for the answer to each (PS3.7 D.3.3.3).
_MAX_COMMAND_BYTES = 64 * 1024
_MAX_UNANSWERED = 16


def bound_pdus(event: evt.Event) -> None:
    """Handles EVT_CONN_OPEN. pynetdicom would read any length that a PDU states, up to 4 GB, into memory."""
    association = event.assoc
    link = association.dul.socket
    assert link
    assert link.socket
    connection: socket.socket = link.socket

    def receive(nr_bytes: int) -> bytearray:
        if nr_bytes > (_REFUSED_PDU_BYTES if association.requestor.primitive else MAX_PDU_BYTES):
            raise ConnectionError("PDU too long")
        message = association.dimse.message
        if message and message.encoded_command_set.tell() > _MAX_COMMAND_BYTES:
            raise ConnectionError("command too long")
        if association.is_acceptor and association.dimse.msg_queue.qsize() > _MAX_UNANSWERED:
            raise ConnectionError("too many unanswered requests")
        data, filled = bytearray(nr_bytes), 0
        with memoryview(data) as view:
            while filled < nr_bytes and (count := connection.recv_into(view[filled:])):
                filled += count
        del data[filled:]
        return data

    link.recv = receive  # type: ignore[method-assign]


def bound_instances(event: evt.Event, most_bytes: int) -> None:
    """Handles EVT_PDU_RECV. pynetdicom gathers an instance in memory, with no limit of its own."""
    message = event.assoc.dimse.message
    if message and message.data_set and message.data_set.tell() > most_bytes:
        log.warning("C-STORE past the size limit")
        assert event.assoc.dul.socket
        event.assoc.dul.socket.close()
