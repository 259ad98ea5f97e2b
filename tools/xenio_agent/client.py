"""`lab-exec`: runs a command elsewhere, as if it ran here."""

import binascii
import json
import signal
import socket
import sys

from .switch import WINDOW, encode, request

SOCKET = "/run/lab.sock"
NOT_RUN = 125


def run(target: str, command: str) -> int:
    start = request(target, command)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(SOCKET)
        connection.sendall(encode(start))
        for count, line in enumerate(connection.makefile("rb"), 1):
            message = json.loads(line)
            if "error" in message:
                print(f"lab-exec: {target}: {message['error']}", file=sys.stderr)
                break
            if message["op"] == "exit":
                return int(message["status"])
            stream = sys.stdout if message["op"] == "out" else sys.stderr
            stream.buffer.write(binascii.a2b_base64(message["data"]))
            stream.flush()
            if count % WINDOW == 0:
                connection.sendall(encode({"op": "ack", "id": start["id"]}))
    return NOT_RUN


def main() -> None:
    # Dying closes the socket, which kills the job.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if len(sys.argv) < 3:
        print("usage: lab-exec NAME|outside COMMAND", file=sys.stderr)
        sys.exit(2)
    target, *words = sys.argv[1:]
    # As with ssh, several words are joined by spaces and given to the shell.
    sys.exit(run(target, " ".join(words)))
