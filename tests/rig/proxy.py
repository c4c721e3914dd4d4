"""A reverse proxy on loopback that counts bytes and makes faults."""

import contextlib
import itertools
import re
import socket
import socketserver
import threading
import time
from collections import Counter

FAULTS = ("cut_request", "cut_response", "lost_ack", "delay", "repeat", "502", "413")


def _read_message(file):
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        if not (line := file.readline()):
            raise ConnectionError
        head += line
    length = re.search(rb"(?i)content-length: *(\d+)", head)
    return head + file.read(int(length[1]) if length else 0)


class _Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):
            while self._relay(_read_message(self.rfile)):
                pass

    def _ask_hub(self, request):
        with socket.create_connection(("127.0.0.1", self.server.target)) as hub, hub.makefile("rb") as answer:
            hub.sendall(request)
            return _read_message(answer)

    def _relay(self, request):
        proxy = self.server
        call = request.split(b" ")[1].decode().rpartition("/")[2]
        fault = proxy.past_limit if len(request) > proxy.body_limit else proxy.choose(call)
        with proxy.lock:
            proxy.calls[call] += 1
            proxy.sent += len(request)
            proxy.fired.update([fault] if fault else [])
        if fault == "cut_request":
            with socket.create_connection(("127.0.0.1", proxy.target)) as hub:
                hub.sendall(request[: -max(1, len(request) // 10)])
            return False
        if fault == "delay":
            time.sleep(0.2)
        if fault == "repeat":
            self._ask_hub(request)
        if fault in ("502", "413"):
            answer = b"HTTP/1.1 %b Proxy\r\nContent-Type: text/html\r\nContent-Length: 6\r\n\r\n<html>" % fault.encode()
        else:
            answer = self._ask_hub(request)
        answer = {"lost_ack": b"", "cut_response": answer[:-3]}.get(fault, answer)
        with proxy.lock:
            proxy.received += len(answer)
        self.wfile.write(answer)
        return fault not in ("lost_ack", "cut_response")


class FaultProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.target, self.port = target, self.server_address[1]
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.port}"
        self.choose = lambda call: None
        self.body_limit, self.past_limit = float("inf"), "413"
        self.lock, self.fired, self.calls = threading.Lock(), Counter(), Counter()
        self.sent = self.received = 0
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def fail_once(self, call, fault):
        self.choose = lambda name: fault if name == call and not self.fired[fault] else None

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Balancer(FaultProxy):
    """Sends each request to the next of some hubs, among those that run."""

    def __init__(self, hubs):
        self._turns = itertools.cycle(hubs)
        super().__init__(None)

    target = property(lambda self: next(hub for hub in self._turns if hub.process).port, lambda self, _: None)
