"""A tracker's client in a process of its own.

There it can neither hold the run up nor end it, and it sees only what it is sent: not the command line, nor the output.
"""

from __future__ import annotations

import contextlib
import json
import queue
import re
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from ...config.secrets import is_secret_name
from ..folder import RunFolder
from . import clients

_HIDDEN = "<secret>"
_PASSWORD_IN_URL = re.compile(r"(?<=://)[^/\s@]+(?=@)")


class Connection:
    """`tracker` is the name of a client's module, and of its folder inside the run's."""

    def __init__(self, tracker: str, folder: RunFolder, options: dict[str, Any], python: str | None = None) -> None:
        self._tracker, self._folder, self._home = tracker, folder, folder.path / tracker
        self._outgoing: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._news: list[str] = []
        self._home.mkdir(exist_ok=True)
        settings = folder.record.get("settings", {})
        settings = {key: _HIDDEN if _is_secret(key, value) else value for key, value in settings.items()}
        start = dict(name=self._clean(folder.path.name), settings=self._clean(settings), home=str(self._home))
        self._outgoing.put(json.dumps(start | {"options": options}, default=str))
        # Without -P this package's neighbours would be on the path. In a session of its own, Ctrl-C passes it by.
        self._child = subprocess.Popen(
            [python or sys.executable, "-P", "-X", "utf8", clients.__file__, tracker],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._write, self._read)]
        for thread in self._threads:
            thread.start()

    def _clean(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._clean(key): self._clean(item) for key, item in value.items()}
        return _PASSWORD_IN_URL.sub(_HIDDEN, self._folder.redacted(value)) if isinstance(value, str) else value

    def log(self, step: int, record: dict[str, Any]) -> None:
        numbers = {name: value for name, value in record.items() if name != "step" and isinstance(value, (int, float))}
        self._send("log", step, self._clean(numbers))

    def picture(self, step: int, name: str, path: Path) -> None:
        self._send("picture", step, self._clean(name), str(path))

    def close(self, status: str, seconds: float) -> None:
        """Wait that long, at most, for the client to deliver what is left."""
        self._send("end", status)
        self._outgoing.put(None)
        try:
            self._child.wait(seconds)
        except subprocess.TimeoutExpired:
            self._news.append(f"{self._tracker} has not taken everything after {seconds:g} s, and is left behind.")
        else:
            self._threads[1].join(2)
            if self._child.returncode not in (0, clients.REPORTED):
                self._news.append(f"{self._tracker}'s client has ended with status {self._child.returncode}.")
        finally:
            self._child.kill()
            self._child.wait()

    def news(self) -> list[str]:
        """What the user should be told, and has not been yet."""
        return [self._news.pop(0) for _ in range(len(self._news))]

    def _send(self, *message: Any) -> None:
        if self._child.poll() is None:
            self._outgoing.put(json.dumps(message))

    def _write(self) -> None:
        assert self._child.stdin
        with contextlib.suppress(OSError), self._child.stdin as stream:
            for line in iter(self._outgoing.get, None):
                print(line, file=stream, flush=True)

    def _read(self) -> None:
        assert self._child.stdout
        with self._child.stdout as stream:
            for line in map(self._clean, stream):
                if clients.FOR_THE_USER in line:
                    self._news.append(line.partition(clients.FOR_THE_USER)[2].strip())
                with contextlib.suppress(OSError), (self._home / "client.log").open("a", encoding="utf-8") as log:
                    log.write(line)


def _is_secret(key: str, value: Any) -> bool:
    """One that is written in a config file stays in the run folder, but goes to no service."""
    return isinstance(value, str) and is_secret_name(key.rpartition(".")[2])
