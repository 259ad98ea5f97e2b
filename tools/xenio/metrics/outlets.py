"""Ways to hand metrics to Prometheus."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from prometheus_client import CONTENT_TYPE_LATEST

from .. import XenioError, files
from ..text import printable

LOOPBACK = "127.0.0.1"
CLIENT_SECONDS = 30
READABLE = 0o644  # the node exporter is not root


def replace(path: str, text: bytes) -> None:
    if os.path.exists(path) and not os.path.isfile(path):
        raise XenioError(f"cannot write {printable(path)}: it is not a regular file")
    try:
        files.replace(path, text, READABLE)
    except OSError as error:
        raise XenioError(f"cannot write {printable(path)}: {error.strerror}") from error


class _Handler(BaseHTTPRequestHandler):
    server: "Server"
    timeout = CLIENT_SECONDS

    def handle(self) -> None:
        with suppress(ConnectionError):  # a scraper that has given up
            super().handle()

    def do_GET(self) -> None:
        if self.path.partition("?")[0] != "/metrics":
            self.send_error(HTTPStatus.NOT_FOUND, explain="The metrics are at /metrics")
            return
        try:
            with self.server.turn:
                text = self.server.read()
        except (XenioError, OSError) as error:
            self.send_error(HTTPStatus.INTERNAL_SERVER_ERROR, explain=str(error))
            return
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", CONTENT_TYPE_LATEST)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, format: str, *args: object) -> None:
        """A line for each scrape would only fill the journal."""


class Server(ThreadingTCPServer):
    """The library's own looks its address up in DNS, and cannot say which port it got."""

    allow_reuse_address = daemon_threads = True

    def __init__(self, port: int, read: Callable[[], bytes]) -> None:
        self.read = read
        self.turn = threading.Lock()  # all readings share Xen's handles
        try:
            super().__init__((LOOPBACK, port), _Handler)
        except OSError as error:
            raise XenioError(f"cannot listen on {LOOPBACK}:{port}: {error.strerror}") from error


def serve(port: int, read: Callable[[], bytes]) -> None:
    with Server(port, read) as server:
        address = f"http://{LOOPBACK}:{server.server_address[1]}/metrics"
        print(f"xenio: serving {address}", file=sys.stderr, flush=True)
        server.serve_forever()
