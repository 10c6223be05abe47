"""A loopback server with OpenAI's chat completions, whose behaviour each test sets."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from qgcore.pairs.server.settings import KEY_VARIABLE


class MockServer:
    """`respond` maps a request to a status, a body and maybe headers. `asked` lists the requests."""

    key = "dummy-0123456789/key"

    def __init__(self):
        self.url = ""
        self.asked = []
        self.respond = self.echo

    @staticmethod
    def completion(content, finish="stop", **message):
        content = json.dumps(content) if isinstance(content, dict) else content
        choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish}
        return 200, {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 7}}

    @staticmethod
    def error(status, message, **details):
        return status, {"error": {"message": message, **details}}

    def echo(self, request):
        answer = re.search("^Answer: (.*)", request["prompt"], re.MULTILINE)[1]
        return self.completion({"question": f"Which is {answer} here?"})

    def prompts(self):
        """List the prompts that were sent, without the trial's."""
        return [request["prompt"] for request in self.asked if "Tay Bridge" not in request["prompt"]]


@pytest.fixture
def server(monkeypatch):
    mock = MockServer()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request |= {"prompt": request["messages"][-1]["content"], "path": self.path, "headers": dict(self.headers)}
            mock.asked.append(request)
            status, body, *headers = mock.respond(request)
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    monkeypatch.setenv(KEY_VARIABLE, mock.key)
    monkeypatch.setattr(ThreadingHTTPServer, "request_queue_size", 64)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        mock.url = f"http://127.0.0.1:{httpd.server_port}/v1"
        yield mock
        httpd.shutdown()
