import time
from contextlib import ExitStack

from pydicom import Dataset
from pynetdicom import AE, evt

from mandiscan.network.attempts import Attempt
from mandiscan.pacs.archives.dimse import FIND, DimseArchive
from mandiscan.pacs.sources import Dimse


def test_no_match_is_lost_when_pynetdicoms_own_thread_wakes_late(store, monkeypatch):
    def on_find(event):
        for number in range(3):
            match = Dataset()
            match.StudyInstanceUID = f"1.{number}"
            yield 0xFF00, match

    entity = AE("ARCHIVE")
    entity.add_supported_context(FIND)
    server = entity.start_server(("127.0.0.1", 0), block=False, evt_handlers=[(evt.EVT_C_FIND, on_find)])
    source = Dimse(type="dimse", host="127.0.0.1", port=server.server_address[1], ae_title="ARCHIVE")
    with ExitStack() as opened:
        opened.callback(server.shutdown)
        attempt = opened.enter_context(Attempt(store.settings, "default", 60))
        archive = DimseArchive(store, "default", attempt, source, opened)
        association = archive._finding
        send = association.send_c_find

        def send_and_wake(*arguments, **options):
            responses = send(*arguments, **options)
            while association.dimse.peek_msg()[1] is None:
                time.sleep(0.001)
            association.dimse.get_msg(block=False)  # what that thread does on each turn
            return responses

        monkeypatch.setattr(association, "send_c_find", send_and_wake)
        assert list(archive.find("STUDY", {}, 10).matches) == ["1.0", "1.1", "1.2"]
