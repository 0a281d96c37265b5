"""A TCP proxy that makes the real broker look old, and that can put errors into its fetch responses."""

import socket
import struct
import threading
from contextlib import ExitStack, suppress

from outvote.local import LOOPBACK

FETCH, METADATA, FIND_COORDINATOR, API_VERSIONS = 1, 3, 10, 18
NEWEST = {FETCH: 11, METADATA: 9}  # the last versions with no topic ids


class OldBroker(ExitStack):
    """Each code that is put into `fetch_errors` spoils one fetch response."""

    def __init__(self, broker):
        super().__init__()
        self._broker, self.fetch_errors = int(broker.split(":")[1]), []
        self._server = self.enter_context(socket.create_server((LOOPBACK, 0)))
        self._port = self._server.getsockname()[1]
        self.address = f"{LOOPBACK}:{self._port}"
        self.callback(self._server.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, broker, asked = self._server.accept()[0], socket.create_connection((LOOPBACK, self._broker)), {}
                for arguments in (client, broker, self._request, asked), (broker, client, self._response, asked):
                    threading.Thread(target=_relay, args=arguments, daemon=True).start()

    def _request(self, frame, asked):
        asked[bytes(frame[4:8])] = struct.unpack_from(">hh", frame)
        return frame

    def _response(self, frame, asked):
        key, version = asked.pop(bytes(frame[:4]))
        if key in (METADATA, FIND_COORDINATOR):
            return frame.replace(*(LOOPBACK.encode() + struct.pack(">i", port) for port in (self._broker, self._port)))
        if key == API_VERSIONS and version >= 3:
            for place in range(7, 7 * frame[6], 7):
                api, _, newest = struct.unpack_from(">hhh", frame, place)
                struct.pack_into(">h", frame, place + 4, min(newest, NEWEST.get(api, newest)))
        elif key == FETCH and self.fetch_errors and struct.unpack_from(">i", frame, 14)[0]:
            first_partition = 20 + struct.unpack_from(">h", frame, 18)[0] + 4
            with suppress(IndexError):  # another connection was quicker
                struct.pack_into(">h", frame, first_partition + 4, self.fetch_errors.pop())
        return frame


def _relay(source, target, change, asked):
    with suppress(OSError, struct.error), source, source.makefile("rb") as frames:
        while size := frames.read(4):
            target.sendall(size + change(bytearray(frames.read(int.from_bytes(size))), asked))
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)
