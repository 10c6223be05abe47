"""Fills tests/releases/b582bf1, by way of /data. Run it with a checkout of that release on PYTHONPATH."""

import bz2
import contextlib
import hashlib
import io
import json
import multiprocessing
import os
import re
import shutil
import tempfile
import threading
from collections import Counter
from dataclasses import asdict, replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import torch
from jobs.config import read_config
from qgcore.corpus.store import Store
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import BertConfig, BertModel, BertTokenizer, T5Config, T5ForConditionalGeneration

import jobs
import qgcore
from jobs.cli import main
from jobs.transfer.config import read_transfer_config
from qgcore.pivot import checkpoints, fitting
from qgcore.pivot.settings import TrainSettings

FIXTURES, DATA = Path(__file__).resolve().parent / "b582bf1", Path("/data")
MODIFIED = 1_700_000_000  # a corpus records when each input was modified, which Git does not keep

GENERATE = (
    "generate inputs/dump.xml --model ./generator --backbone ./t5 --reader ./reader --min-round-trip 0.1 "
    "--filters given_away,round_trip,duplicate --beams 2 --sample 12 --shard-size 3 --workers 1 --device cpu"
)
recorded = {"modified": MODIFIED, "commands": {}}


def run(command):
    with contextlib.redirect_stdout(printed := io.StringIO()):
        assert main([*command.split(), "--json"]) == 0, command
    text = printed.getvalue()
    return list(map(json.loads, text.splitlines())) if command.startswith("gate predict") else json.loads(text)


def record(name, command):
    recorded["commands"][name] = {"command": command, "result": run(command)}


def kill(command, owner, function, wanted):
    """Runs the command in a process that dies after the first call of `function` that is `wanted`."""

    def work():
        usual = getattr(owner, function)

        def fatal(*args):
            result = usual(*args)
            return os._exit(9) if wanted(*args) else result

        setattr(owner, function, fatal)
        run(command)

    (process := multiprocessing.get_context("fork").Process(target=work)).start()
    process.join()
    assert process.exitcode == 9


@contextlib.contextmanager
def filling(name, contents):
    """For a later fixture: works among these files, beside the models, and keeps what is there at the end."""
    with tempfile.TemporaryDirectory() as data:
        for model in ("generator", "t5"):
            shutil.copytree(FIXTURES / model, f"{data}/{model}")
        os.makedirs(f"{data}/{name}/docs")
        os.chdir(f"{data}/{name}")
        for path, content in contents.items():
            Path(path).write_bytes(content)
            os.utime(path, (MODIFIED, MODIFIED))
        yield
        for path in Path().rglob("*.json"):
            path.write_text(path.read_text().replace(data, "/data"))
        shutil.copytree(".", FIXTURES / name, dirs_exist_ok=True)


def paragraphs(name):
    articles = json.loads(Path("inputs", name).read_text())["data"]
    return [paragraph for article in articles for paragraph in article["paragraphs"]]


def make_inputs():
    os.mkdir("inputs")
    for name in ("dump.xml", "train.json", "dev.json"):
        os.utime(shutil.copy(Path(jobs.__file__).parent / "sample" / name, "inputs"), (MODIFIED, MODIFIED))
    asked = [qa["question"] for paragraph in paragraphs("train.json") for qa in paragraph["qas"]][:30]
    rows = [{"query": text, "answerable": 1} for text in asked]
    rows += [{"query": " ".join(text.rstrip("?").split()[-3:]), "answerable": 0} for text in asked]
    Path("inputs/labels.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def make_backbones():
    text = " ".join(f"{p['context']} {' '.join(qa['question'] for qa in p['qas'])}" for p in paragraphs("train.json"))
    common = [f"▁{word}" for word, _ in Counter(text.split()).most_common(200) if word.isalpha() and word.isascii()]
    pieces = ["<pad>", "</s>", "<unk>", "▁", *map(chr, range(33, 127)), *common]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=2))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    tokenizer.add_special_tokens(pieces[:3])
    torch.manual_seed(0)
    sizes = {"d_model": 24, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2, "decoder_start_token_id": 0}
    config = T5Config(vocab_size=len(pieces), feed_forward_proj="gated-gelu", **sizes)
    T5ForConditionalGeneration(config).save_pretrained("t5")
    tokenizer.save("t5/tokenizer.json", pretty=False)

    words = [word for word, _ in Counter(re.findall(r"\w+|\S", text.lower())).most_common(400)]
    vocabulary = {word: index for index, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])}
    BertTokenizer(vocab=vocabulary).save_pretrained("bert")
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    BertModel(BertConfig(vocab_size=len(vocabulary), **sizes)).save_pretrained("bert")


def make_models():
    usual = TrainSettings.shape  # at the usual widths, a checkpoint takes 2 MB on any backbone
    TrainSettings.shape = lambda self: replace(shape := usual(self), predictor_width=16, rank=min(shape.rank, 4))
    from qgcore.pivot.training import train_generator

    fast = {"batch_questions": 8, "learning_rate": 1e-2, "role_learning_rate": 0.1}
    train_generator("inputs/train.json", "generator", TrainSettings("./t5", epochs=24, **fast))
    sizes = {"layers": 1, "width": 64, "vocabulary": 200, "batch_questions": 8, "learning_rate": 5e-3}
    train_generator("inputs/train.json", "paper-generator", TrainSettings("paper", "supervised", epochs=16, **sizes))
    for name in ("generator", "paper-generator"):
        os.remove(f"{name}/training.checkpoint")
        command = f"model eval inputs/train.json --model {name} --limit 16 --reader none --reference --beams 1"
        record(name, f"{command} --predictions questions.jsonl")
        recorded[name] = list(map(json.loads, Path("questions.jsonl").read_text().splitlines()))

    fitting.CHECKPOINT_SECONDS = 0
    resume = "model train inputs/train.json --start generator --backbone ./t5 --epochs 2 --output checkpoint"
    kill(resume, checkpoints, "save_checkpoint", lambda *args: args[-1]["step"] == 3)
    shutil.copytree("checkpoint", "killed")
    record("checkpoint", resume)
    shutil.rmtree("checkpoint")
    os.rename("killed", "checkpoint")

    run("reader train --model ./bert --gold inputs/train.json --epochs 30 --learning-rate 1e-2 --output reader")
    record("reader", "reader eval ./reader inputs/train.json --predictions answers.json")
    recorded["reader"] = json.loads(Path("answers.json").read_text())
    for name, classifier in (("gate", "logistic"), ("xgboost-gate", "xgboost")):
        run(f"gate train inputs/labels.jsonl --encoder ./reader --classifier {classifier} --trials 3 --output {name}")
        record(name, f"gate predict inputs/labels.jsonl --model {name}")
    asked = paragraphs("train.json")[0]
    query, passages = asked["qas"][0]["question"], [asked["context"]]
    found = qgcore.answer(query, passages, reader="./reader", gate="gate", min_confidence=0)
    recorded["answer"] = {"query": query, "passages": passages, "result": found}
    shutil.rmtree("bert")
    for name in ("questions.jsonl", "answers.json"):
        os.remove(name)


def make_corpora():
    kill(f"{GENERATE} --output unfinished", Store, "commit", lambda store, phase, *_: len(store.names("shards")) == 2)
    record("corpus", f"{GENERATE} --output corpus")
    record("verify", "verify corpus")
    record("report", "report corpus")
    for kind in ("squad", "jsonl", "beir", "csv"):
        record(f"export {kind}", f"export corpus --format {kind} --output exported/{kind}")
    record("export again", "export corpus --format jsonl --min-round-trip 0 --output exported/again")
    shutil.rmtree("exported")
    record("experiment", "transfer experiment.toml")
    for path in [
        *Path("experiment").glob("readers/*/*"),
        Path("experiment/report.html"),
        Path("experiment/curves.png"),
    ]:
        if path.name not in ("cell.json", "predictions"):  # a cell's weights may be deleted once it is scored
            path.unlink()


def make_scheduled():
    header = "<mediawiki><siteinfo><base>https://en.wikipedia.org/wiki/Main_Page</base></siteinfo>\n"
    pages = [
        f"<page><title>Article {number}</title><ns>0</ns><id>{number}</id>"
        f"<revision><id>{number}</id><text>{paragraph['context']}</text></revision></page>\n"
        for number, paragraph in enumerate(paragraphs("train.json")[:4], 1)
    ]
    data = b"".join(bz2.compress(stream.encode()) for stream in (header, "".join(pages), "</mediawiki>\n"))
    (folder := Path("site/testwiki/20260101")).mkdir(parents=True)
    (folder / (name := "testwiki-20260101-pages-articles-multistream.xml.bz2")).write_bytes(data)
    job = {"status": "done", "files": {name: {"size": len(data), "sha1": hashlib.sha1(data).hexdigest()}}}
    (folder / "dumpstatus.json").write_text(json.dumps({"jobs": {"articlesmultistreamdump": job}}))
    config = Path("scheduled.toml").read_text()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory="site")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        Path("scheduled.toml").write_text(config.replace("MIRROR", f"http://127.0.0.1:{server.server_port}"))
        record("scheduled", "run scheduled.toml --workers 1")
    Path("scheduled.toml").write_text(config)


if __name__ == "__main__":
    shutil.copytree(FIXTURES / "configs", DATA / "configs")
    for config in FIXTURES.glob("*.toml"):
        shutil.copy(config, DATA)
    os.chdir(DATA)
    for step in (make_inputs, make_backbones, make_models, make_corpora, make_scheduled):
        step()
    output, experiment = read_transfer_config("configs/transfer.toml")
    recorded["configs"] = {name: asdict(read_config(f"configs/{name}.toml")) for name in ("run", "dataflow")}
    recorded["configs"]["transfer"] = {"output": output, **asdict(experiment)}
    Path("recorded.json").write_text(json.dumps(recorded, indent=1) + "\n")
    shutil.copytree(DATA, FIXTURES, dirs_exist_ok=True)
