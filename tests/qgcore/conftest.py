import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest


@pytest.fixture
def server():
    yield from serve()


@pytest.fixture
def other_server():
    yield from serve()


def serve():
    """Serves `pages`, or else `body`, after one reply for each of the `faults`: a status, "drop" or "cut"."""
    state = SimpleNamespace(body=bytes(range(256)) * 400, faults=[], ranges=True, headers={"ETag": '"1"'}, asked=[])
    state.pages = {}
    state.redirects = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append(self.headers)
            if self.path in state.redirects:
                self.send_response(302)
                self.send_header("Location", state.redirects[self.path])
                self.end_headers()
                return
            if (fault := state.faults.pop(0) if state.faults else None) == "drop":
                return
            wanted = state.ranges and self.headers["Range"]
            page = state.pages.get(self.path, state.body)
            first, last = (wanted or "bytes=0-").removeprefix("bytes=").split("-")
            body = b"" if isinstance(fault, int) else page[int(first) : int(last or len(page)) + 1]
            self.send_response(fault if isinstance(fault, int) else 206 if wanted else 200)
            if wanted:
                self.send_header("Content-Range", f"bytes {first}-{int(first) + len(body) - 1}/{len(page)}")
            for name, value in (state.headers | {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        http.handle_error = lambda *_: None  # a client may hang up in mid-file
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        state.url = f"http://127.0.0.1:{http.server_port}"
        yield state
        http.shutdown()
