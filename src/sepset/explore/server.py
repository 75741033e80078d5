"""Serve the page's files and one model's answers, to this machine only."""

import json
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qsl

from sepset.core import jit
from sepset.core.errors import ImpossibleEvidenceError, OptionError, SepsetError
from sepset.explore.answers import Answers, whole

_FILES = {
    "/": ("index.html", "text/html"),
    "/app.js": ("app.js", "text/javascript"),
    "/graph.js": ("graph.js", "text/javascript"),
    "/style.css": ("style.css", "text/css"),
}
_QUESTIONS = ("network", "marginals", "explanation", "next", "path", "table")
_POLICY = (
    "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)


class Explorer(ThreadingHTTPServer):
    """Listens on 127.0.0.1 from construction; `serve_forever` answers. Port 0 takes a free one."""

    def __init__(self, model: Any, title: str = "", port: int = 0) -> None:
        if not 0 <= port < 2**16:
            raise OptionError(f"a port is a number from 0 to 65535, not {port}")
        self.answers, self.thinking = Answers(model, title), threading.Semaphore(2)
        jit.expect(1e9)  # so that no click waits for the switch to compiled code
        self.answers.marginals({}, {})
        self.answers.marginals({}, dict(list(model.sample(1, seed=0).iloc[0].items())[:1]))
        self.answers.network({}, {})
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/"

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a page that was closed
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Explorer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        # A page elsewhere could reach this port by pointing its own name here, or by a link.
        hosts = [f"{name}:{self.server.server_port}" for name in ("127.0.0.1", "localhost")]
        is_foreign = self.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")
        if self.headers.get("Host", "").lower() not in hosts or (is_foreign and path != "/"):
            self._send_json(
                HTTPStatus.FORBIDDEN, {"error": "this server answers only its own page"}
            )
        elif path in _FILES:
            name, kind = _FILES[path]
            self._send(HTTPStatus.OK, kind, (files("sepset.explore") / "page" / name).read_bytes())
        elif path[1:] in _QUESTIONS:
            self._answer(path[1:], dict(parse_qsl(query)))
        else:
            self._send_json(HTTPStatus.NOT_FOUND, {"error": "there is no such page"})

    def _answer(self, question: str, query: dict[str, str]) -> None:
        answers = self.server.answers
        try:
            evidence = answers.findings(query.pop("e", ""))
            with self.server.thinking:
                found = getattr(answers, question)(
                    {key: whole(text) for key, text in query.items()}, evidence
                )
        except ImpossibleEvidenceError as error:
            self._send_json(HTTPStatus.OK, {"error": str(error)})
        except SepsetError as error:
            self._send_json(HTTPStatus.BAD_REQUEST, {"error": str(error)})
        else:
            self._send_json(HTTPStatus.OK, found)

    def _send_json(self, status: HTTPStatus, content: Any) -> None:
        self._send(status, "application/json", json.dumps(content).encode())

    def _send(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", _POLICY)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests hold the user's findings, which do not belong in a log."""
