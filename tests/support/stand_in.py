"""Speaks coord's protocol by hand, to say what the real programs never would."""

import json
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import zmq

from support.harness import DEADLINE_SECONDS

Json = dict[str, Any]


def read_key(file: Path) -> dict[str, bytes]:
    key = {name: value.encode() for name, value in map(str.split, file.read_text().splitlines())}
    return key | {"public": zmq.curve_public(key["secret"])}


def new_socket(context: zmq.Context, kind: int) -> zmq.Socket:
    socket = context.socket(kind)
    socket.linger = 0
    socket.rcvtimeo = DEADLINE_SECONDS * 1000
    return socket


class StandInAgent:
    def __init__(self, context: zmq.Context, address: str, key_file: Path | None):
        self.socket = new_socket(context, zmq.DEALER)
        if key_file:
            key = read_key(key_file)
            self.socket.curve_serverkey = key["peer"]
            self.socket.curve_publickey = key["public"]
            self.socket.curve_secretkey = key["secret"]
        self.disconnections = self.socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
        self.socket.connect(address)
        self.header: Json = {"version": 1, "from": uuid.uuid4().hex, "number": 0, "received": 0}

    def send(self, message: Json | bytes, payload: bytes = b"") -> None:
        self.header["number"] += 1
        text = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.socket.send_multipart([json.dumps(self.header).encode(), text, payload])

    def messages(self) -> Iterator[Json]:
        """Ends when the coordinator says that this session is over."""
        while True:
            head, text, _ = self.socket.recv_multipart()
            header = json.loads(head)
            if header["from"] != self.header.setdefault("to", header["from"]):
                return
            if header.get("number") == self.header["received"] + 1:
                self.header["received"] = self.header["stored"] = header["number"]
                yield json.loads(text)
            else:
                self.socket.send_multipart(
                    [json.dumps(self.header | {"number": 0}).encode(), b"", b""]
                )

    def receive(self, kind: str) -> Json:
        message = next(self.messages())
        assert message["type"] == kind, message
        return message

    def hello(self, name: str, version: str) -> None:
        self.send({"type": "hello", "name": name, "process": name, "version": version})


class StandInCoordinator:
    """Has a server's secret key, and lets every client in."""

    def __init__(self, context: zmq.Context, secret: bytes):
        self.socket = new_socket(context, zmq.ROUTER)
        self.socket.curve_server = True
        self.socket.curve_secretkey = secret
        self.socket.bind("tcp://127.0.0.1:0")
        self.address: str = self.socket.last_endpoint.decode()

    def answer_hello(self, message: Json, protocol: int = 1) -> None:
        route, head, _, _ = self.socket.recv_multipart()
        header = {"version": protocol, "from": "c", "to": json.loads(head)["from"], "number": 1}
        frames = [json.dumps(part).encode() for part in (header, message)]
        self.socket.send_multipart([route, *frames, b""])
