"""The `mandiscan` command with a reader that misbehaves on cue, as a decoder might on some file."""

import os
import signal
import time
from pathlib import Path

from mandiscan_cli.main import main
from mandiscan_cli.running import prepare_process

if __name__ == "__main__":
    prepare_process()
    import cv2
    import numpy as np

    from mandiscan import analysis
    from mandiscan.reading import read
    from mandiscan.schemas.header import Header, Patient
    from mandiscan_worker import pools

    def poisoned_read(sources, options, **callbacks):
        cue, _, gate = (options.reference or "").partition(" ")
        if cue == "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        if cue == "hang-in-c":
            signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        if cue.startswith("hang"):
            time.sleep(1000)
        if cue == "swell":
            bytearray(4 * 2**30)
        if cue == "swell-in-opencv":
            cv2.resize(np.zeros((2, 2)), (30_000, 30_000))
        if cue == "bug":
            callbacks["on_header"](Header(patient=Patient().model_copy(update={"sex": "Secretname"})))
            raise RuntimeError("Secretname")
        while cue == "until" and not Path(gate).exists():
            callbacks["on_progress"](0.5)
            time.sleep(0.02)
        return read(sources, options, **callbacks)

    analysis.read, pools.KILL_AFTER_S = poisoned_read, 0.5
    main()
