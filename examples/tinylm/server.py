"""Serves GET /generate?token=T&count=N on loopback."""

import json
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

from tinylm.model import Model


def make_server(model: Model, port: int) -> HTTPServer:
    class Generate(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            query = dict(parse_qsl(urlsplit(self.path).query))
            try:
                tokens = model.generate(int(query["token"]), int(query["count"]))
            except (KeyError, ValueError, IndexError):
                self.send_error(HTTPStatus.BAD_REQUEST)
                return
            self.send_response(HTTPStatus.OK)
            self.end_headers()
            self.wfile.write(json.dumps(tokens).encode())

    return HTTPServer(("127.0.0.1", port), Generate)
