import hashlib
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest


@pytest.fixture
def dump_site(tmp_path, write_dump):
    """A mock of Wikimedia's dump site. `publish` adds a dump in two part files; `fetched` lists the parts served."""
    fetched = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            fetched.extend([self.path] * self.path.endswith(".bz2"))

        def log_error(self, *_):
            pass

    def publish(date, articles, status="done"):
        folder, items, listed = tmp_path / "site/testwiki" / date, list(articles.items()), {}
        folder.mkdir(parents=True)
        for number, part in enumerate([items[:2], items[2:]], 1):
            name = f"testwiki-{date}-pages-articles-multistream{number}.xml-p1p9.bz2"
            data = write_dump(dict(part), folder / name).read_bytes()
            listed[name] = {"size": len(data), "sha1": hashlib.sha1(data).hexdigest()}
            listed[name.replace(f"{number}.xml", f"-index{number}.txt")] = {"size": 1, "sha1": "0"}
        job = {"status": status, "files": listed}
        (folder / "dumpstatus.json").write_text(json.dumps({"jobs": {"articlesmultistreamdump": job}}))
        return folder

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "site")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", publish=publish, fetched=fetched)
        server.shutdown()
