import base64
import json
import pickle
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from qgcore.errors import InputError
from qgcore.pairs.generation import pin_models
from qgcore.pairs.server.key import read_key
from qgcore.pairs.server.settings import KEY_VARIABLE
from qgcore.pairs.settings import GenerateSettings
from qgcore.paragraph import Paragraph

SECRET = "projects/test/secrets/writer"


@pytest.fixture
def secret_manager(monkeypatch):
    """Points Google's own client, without credentials, at a loopback server that has one secret."""
    from google.auth.credentials import AnonymousCredentials
    from google.cloud import secretmanager

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            is_known = self.path.startswith(f"/v1/{SECRET}/versions/latest:access")
            secret = {"payload": {"data": base64.b64encode(b"from-the-vault\n").decode()}}
            self.send_response(200 if is_known else 403)
            self.end_headers()
            self.wfile.write(json.dumps(secret if is_known else {"error": {"message": "Permission denied"}}).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        client = secretmanager.SecretManagerServiceClient
        transport = client.get_transport_class("rest")(
            host=f"127.0.0.1:{httpd.server_port}", url_scheme="http", credentials=AnonymousCredentials()
        )
        monkeypatch.setattr(secretmanager, "SecretManagerServiceClient", partial(client, transport=transport))
        yield
        httpd.shutdown()


def test_a_worker_reads_the_key_from_secret_manager_and_the_job_holds_only_its_name(server, secret_manager):
    settings = {"writer_url": server.url, "model": "large", "writer_key_secret": SECRET}
    generation = pin_models(GenerateSettings(**settings, given_answers=True, filters=()))
    list(generation.writer.load("cpu").write([Paragraph("", "Ann built it.", "", 0, "", answers=((0, 3),))]))
    assert server.asked[0]["headers"]["Authorization"] == "Bearer from-the-vault"
    assert b"vault" not in pickle.dumps(generation)
    assert SECRET not in json.dumps(generation.recipe())


def test_a_secret_that_cannot_be_read_names_the_role(secret_manager):
    with pytest.raises(InputError, match=r"Permission denied.*secretAccessor"):
        read_key("projects/test/secrets/other/versions/1")


def test_a_key_that_no_header_can_hold_is_refused_unseen(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "my\nsecret")
    with pytest.raises(InputError, match=f"^{KEY_VARIABLE} has a space or a character outside ASCII; [a-z ]+$"):
        read_key(None)
