"""Tiny models and inputs that the tests make for themselves, and a guard that keeps them off the network."""

import bz2
import gzip
import ipaddress
import json
import lzma
import os
import random
import socket
import uuid
from pathlib import Path
from types import SimpleNamespace
from xml.sax.saxutils import escape

import pytest

from jobs.cli import main
from qgcore.storage import retries

SAMPLE = Path(__file__).parent.parent / "jobs" / "sample"

os.environ.update(AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true", HF_HUB_DISABLE_PROGRESS_BARS="1")
os.environ.update(GCSFS_NO_TELEMETRY="1", GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT="false")


def pytest_configure(config):
    """Each of xdist's workers keeps to one core. Otherwise their jobs' threads spin against each other."""
    if (worker := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, {cores[int(worker.removeprefix("gw")) % len(cores)]})


@pytest.fixture(autouse=True)
def only_loopback(request, monkeypatch):
    if request.node.get_closest_marker("hub"):
        return
    resolve = socket.getaddrinfo
    connect = socket.socket.connect

    def check(host):
        if host not in (None, "localhost") and not ipaddress.ip_address(host).is_loopback:
            raise ValueError(f"{host} is not on loopback")

    def guarded_resolve(host, *args, **kwargs):
        check(host)
        return resolve(host, *args, **kwargs)

    def guarded_connect(self, address):
        if self.family != socket.AF_UNIX:
            check(address[0])
        return connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", guarded_resolve)
    monkeypatch.setattr(socket.socket, "connect", guarded_connect)


@pytest.fixture(autouse=True)
def retries_without_waiting(request, monkeypatch):
    if not request.node.get_closest_marker("hub"):
        monkeypatch.setattr(retries, "RETRY_SECONDS", (0, 0, 0))


@pytest.fixture(scope="session")
def sample():
    return SAMPLE


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("PIVOTQA_DATA"):
        pytest.skip("PIVOTQA_DATA does not name the folder of real data")
    return Path(os.environ["PIVOTQA_DATA"])


@pytest.fixture(scope="session")
def questions():
    from qgcore.datasets.squad import read_questions

    return read_questions(str(SAMPLE / "train.json"))


@pytest.fixture(scope="session")
def texts(questions):
    return list(dict.fromkeys(question.context for question in questions))


@pytest.fixture
def cli(capsys):
    """Runs a command in this process. `result` is its JSON output, and `error` the last line of standard error."""

    def run(*args):
        capsys.readouterr()
        status = main([*map(str, args), "--json"])
        out, err = capsys.readouterr()
        return SimpleNamespace(
            status=status, result=json.loads(out) if out else None, log=err, error=err.rstrip().rpartition("\n")[2]
        )

    return run


@pytest.fixture
def fake_gpus(monkeypatch):
    """Has torch report so many GPUs. Nothing can run on them."""
    import torch

    def fake(count, gigabytes=80):
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
        monkeypatch.setattr(
            torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=gigabytes << 30)
        )

    return fake


@pytest.fixture
def write_jsonl(tmp_path):
    def write(rows, name="input.jsonl"):
        path = tmp_path / name
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return write


@pytest.fixture
def write_dump(tmp_path):
    """Writes {title: wikitext} as a dump. A .bz2 one is multistream, with `per_stream` pages in a stream."""

    def write(articles, name="dump.xml", per_stream=3):
        header = "<mediawiki><siteinfo><base>https://en.wikipedia.org/wiki/Main_Page</base></siteinfo>\n"
        pages = [
            f"<page><title>{escape(title)}</title><ns>0</ns><id>{number}</id>"
            f"<revision><id>{1000 + number}</id><text>{escape(text)}</text></revision></page>\n"
            for number, (title, text) in enumerate(articles.items(), 1)
        ]
        streams = [header, *("".join(pages[at : at + per_stream]) for at in range(0, len(pages), per_stream))]
        path = tmp_path / name
        pack = {".bz2": bz2.compress, ".gz": gzip.compress, ".xz": lzma.compress}.get(path.suffix, bytes)
        path.write_bytes(b"".join(pack(stream.encode()) for stream in [*streams, "</mediawiki>\n"]))
        return path

    return write


@pytest.fixture(scope="session")
def articles():
    """Forty articles of two paragraphs each, all different and all long enough to keep."""
    rng = random.Random(0)
    vocabulary = ["".join(rng.choices("abcdefghijklmnop", k=6)) for _ in range(500)]
    return {
        f"Article {number}": "\n\n".join(f"The {' '.join(rng.choices(vocabulary, k=24))}." for _ in range(2))
        for number in range(40)
    }


@pytest.fixture(scope="session")
def rows_of():
    def read(corpus, table):
        import pyarrow.parquet as pq

        return [row for path in sorted(Path(corpus, table).glob("*")) for row in pq.read_table(path).to_pylist()]

    return read


@pytest.fixture(scope="session")
def make_t5(tmp_path_factory):
    from benchmarks.tiny_model import save_tiny_t5

    def make(seed=0, **options):
        save_tiny_t5(folder := str(tmp_path_factory.mktemp("t5")), seed, **options)
        return folder

    return make


@pytest.fixture(scope="session")
def tiny_t5(make_t5):
    return make_t5()


@pytest.fixture(scope="session")
def tiny_generator(tmp_path_factory, tiny_t5):
    """A folder of `model train`."""
    from benchmarks.tiny_model import train_tiny_generator

    train_tiny_generator(folder := str(tmp_path_factory.mktemp("generator")), tiny_t5)
    return folder


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory, questions, texts):
    """A tiny random BERT without a span head."""
    import re

    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("bert")
    words = sorted(set(re.findall(r"\w+|\S", " ".join([*texts, *(question.text for question in questions)]).lower())))
    vocabulary = {word: index for index, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])}
    BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    BertModel(BertConfig(vocab_size=len(vocabulary), **sizes)).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tiny_reader(tmp_path_factory, tiny_bert):
    """A folder of `reader train`."""
    from qgcore.reader.settings import ReaderSettings
    from qgcore.reader.training import train_reader

    folder = str(tmp_path_factory.mktemp("reader"))
    settings = ReaderSettings(model=tiny_bert, epochs=10, learning_rate=1e-2)
    train_reader(folder, settings, str(SAMPLE / "train.json"), None, "cpu")
    return folder


@pytest.fixture(scope="session")
def learn_to_read(tmp_path_factory, tiny_bert):
    """Trains a reader on a task that it can master, and gives its folder and a file of 150 unseen questions.

    Each context holds a word that answers "who?" and one that answers "when?", and none for "why?". The three are
    asked equally often, so a reader that ignores the question, or always abstains, gets a third of them right.
    """
    import torch
    from transformers import AutoTokenizer, BertConfig, BertModel

    from qgcore.reader.settings import ReaderSettings
    from qgcore.reader.training import train_reader

    def learn(device, seed=0):
        folder, rng = tmp_path_factory.mktemp("reading"), random.Random(seed)
        tokenizer = AutoTokenizer.from_pretrained(tiny_bert)
        words = rng.sample(sorted(word for word in tokenizer.get_vocab() if word.isalpha() and len(word) > 5), 14)

        def row(number):
            right = {"who?": [rng.choice(words[:3])], "when?": [rng.choice(words[3:6])], "why?": []}
            context = " ".join(rng.sample([*right["who?"], *right["when?"], *rng.choices(words[6:], k=4)], 6))
            question = list(right)[number % 3]
            starts = [f" {context} ".index(f" {word} ") for word in right[question]]
            answers = {"text": right[question], "answer_start": starts}
            return json.dumps({"id": number, "context": context, "question": question, "answers": answers})

        for name, count in (("train.jsonl", 1600), ("test.jsonl", 150)):
            (folder / name).write_text("\n".join(map(row, range(count))))
        # From BERT's usual small weights, attention takes thousands of steps to find the question.
        changes = {"initializer_range": 0.15, "hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
        torch.manual_seed(seed)
        config = BertConfig.from_pretrained(tiny_bert, num_hidden_layers=2, intermediate_size=64, **changes)
        for part in (BertModel(config), tokenizer):
            part.save_pretrained(folder / "base")
        settings = ReaderSettings(model=str(folder / "base"), learning_rate=3e-3, seed=seed)
        train_reader(str(folder / "reader"), settings, str(folder / "train.jsonl"), None, device)
        return folder / "reader", folder / "test.jsonl"

    return learn


@pytest.fixture(scope="session")
def paper_generator(tmp_path_factory):
    """A folder of `model train --preset paper`, at a tiny size."""
    from dataclasses import replace

    from qgcore.pivot.settings import PRESETS
    from qgcore.pivot.train.training import train_generator

    folder = str(tmp_path_factory.mktemp("paper"))
    settings = replace(PRESETS["paper"], layers=1, width=64, vocabulary=400, batch_questions=8, learning_rate=5e-3)
    train_generator(str(SAMPLE / "train.json"), folder, settings, device_name="cpu")
    return folder


@pytest.fixture
def generate(cli, write_jsonl, texts, tiny_generator, tmp_path):
    source = write_jsonl({"text": text, "title": f"T{index // 2}"} for index, text in enumerate(texts[:12]))

    def run(output, *options, source=source):
        defaults = {"--model": tiny_generator, "--shard-size": 4, "--beams": 2, "--device": "cpu"}
        if "--temperature" in options:
            del defaults["--beams"]
        common = [word for flag, value in defaults.items() if flag not in options for word in (flag, value)]
        return cli("generate", source, "--output", tmp_path / output, *common, *options)

    return run


@pytest.fixture
def s3_bucket(monkeypatch):
    import fsspec
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    options = {"endpoint_url": f"http://127.0.0.1:{server.get_host_and_port()[1]}", "key": "test", "secret": "test"}
    monkeypatch.setitem(fsspec.config.conf, "s3", options)
    fsspec.filesystem("s3").mkdir(name := f"bucket-{uuid.uuid4().hex}")
    yield f"s3://{name}"
    server.stop()


@pytest.fixture
def gcs_bucket(monkeypatch):
    import fsspec
    from gcp_storage_emulator.server import create_server

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = create_server("127.0.0.1", port, in_memory=True, default_bucket="bucket")
    server.start()
    options = {"endpoint_url": f"http://127.0.0.1:{port}", "token": "anon", "project": "test"}
    for protocol in ("gs", "gcs"):
        monkeypatch.setitem(fsspec.config.conf, protocol, options)
    yield "gs://bucket"
    server.stop()
