"""The service's parts as separate processes, as containers or machines would run them."""

import json
import os
import signal
import subprocess
from contextlib import suppress

import psutil


class Part:
    def __init__(self, command, env, log):
        self.command, self.env, self.log = [str(word) for word in command], env, log

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self.env,
                cwd=self.log.parent,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def family(self):
        with suppress(psutil.NoSuchProcess):
            if self.process.poll() is None:
                head = psutil.Process(self.process.pid)
                return [head, *head.children(recursive=True)]
        return []

    def signal(self, number):
        for process in self.family():
            with suppress(ProcessLookupError):
                os.kill(process.pid, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.process.wait()

    def events(self, name):
        return logged(self.log, name)

    def pool(self, name):
        """The process at the head of one of a worker's pools."""
        return psutil.Process(
            [event["pid"] for event in self.events("part started") if event["part"] == name][-1]
        )


def logged(log, event):
    lines = log.read_text().splitlines(keepends=True)
    return [json.loads(line) for line in lines if f'"event": "{event}"' in line and line.endswith("}\n")]


def all_gone(processes):
    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(gone, processes))
