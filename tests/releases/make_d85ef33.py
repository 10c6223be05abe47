"""Fill tests/releases/d85ef33, by way of /data. Run it with a checkout of that release on PYTHONPATH."""

import contextlib
import csv
import io
import json
import multiprocessing
import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from jobs.cli import main
from qgcore.build.commit_log import CommitLog

RELEASES = Path(__file__).resolve().parent
DATA = Path("/data")
SHARED = ("generator", "paper-generator", "t5", "reader", "inputs", "site", "scheduled.toml", "experiment.toml")
MODIFIED = 1_700_000_000  # a corpus records when each input was modified, which Git does not keep

MODELS = "--model ./generator --backbone ./t5 --beams 2 --workers 1 --device cpu"
# The default filters without `malformed`, which would reject nearly all of the tiny generator's questions.
FILTERS = "--filters given_away,round_trip,unsure,quality,duplicate --reader ./reader --min-quality 0.0101"
GENERATE = f"generate inputs/dump.xml {MODELS} {FILTERS} --sample 9 --shard-size 3"
RESCORE = "--filters given_away,quality --reader ./trained --min-quality 0 --workers 1 --device cpu"
DOCUMENTS = {
    "lock.md": "# Locks\n\nThe upper lock was rebuilt in stone in 1902.\n\n"
    "Boats paid a toll of one penny until 1920.\n",
    "weir.txt": "The weir was raised by two feet in 1910.\n\nIts gates were hung by the Quill family.\n",
    "wheel.png": "",
}
commands = {}


def run(command):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main([*command.split(), "--json"]) == 0, command
    return json.loads(printed.getvalue())


def record(name, command):
    commands[name] = {"command": command, "result": run(command)}


def kill_after_two_shards(command):
    def work():
        commit = CommitLog.commit

        def fatal_commit(log, *arguments):
            result = commit(log, *arguments)
            return os._exit(9) if len(log.names("shards")) == 2 else result

        CommitLog.commit = fatal_commit
        run(command)

    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    process.join()
    assert process.exitcode == 9


def make_inputs():
    for name in SHARED:
        source = RELEASES / "b582bf1" / name
        (shutil.copytree if source.is_dir() else shutil.copy)(source, name)
    os.mkdir("docs")
    for name, text in DOCUMENTS.items():
        Path("docs", name).write_text(text)
    article = json.loads(Path("inputs/train.json").read_text())["data"][0]
    Path("gold.json").write_text(json.dumps({"data": [article]}))
    for path in [Path("gold.json"), *Path("inputs").iterdir(), *Path("docs").iterdir()]:
        os.utime(path, (MODIFIED, MODIFIED))


def make_reader():
    """Train a reader that finds no answer to a negated question, so that a corpus can keep unanswerable rows."""
    squad = json.loads(Path("gold.json").read_text())
    for paragraph in squad["data"][0]["paragraphs"]:
        for asked in list(paragraph["qas"]):
            negated = asked["question"].replace(" ", " didn't ", 1)
            paragraph["qas"].append({"id": f"{asked['id']}-negated", "question": negated, "answers": []})
    Path("negated.json").write_text(json.dumps(squad))
    record(
        "trained",
        "reader train --model ./reader --gold negated.json --epochs 150 --learning-rate 1e-2 --output trained",
    )
    record("eval", "reader eval ./trained inputs/dev.json --predictions answers.json")


def make_corpora():
    kill_after_two_shards(f"{GENERATE} --output unfinished")
    record("corpus", f"{GENERATE} --output corpus")
    record("documents", f"generate docs {MODELS} --filters none --output documents")
    record("rescored", f"rescore gold.json {RESCORE} --output rescored")
    record("unanswerable", f"rescore rescored {RESCORE} --unanswerable 0.3 --output unanswerable")
    for name in ("corpus", "documents", "rescored", "unanswerable"):
        record(f"verify {name}", f"verify {name}")
        record(f"export {name}", f"export {name} --format squad --output exported.json")
        os.remove("exported.json")


def make_scheduled():
    config = Path("scheduled.toml").read_text()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory="site")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        Path("scheduled.toml").write_text(config.replace("MIRROR", f"http://127.0.0.1:{server.server_port}"))
        record("scheduled", "run scheduled.toml --workers 1")


def make_experiments():
    models = "--model ./reader --teacher ./trained --generator ./paper-generator"
    record("adapted", f"adapt inputs/dump.xml {models} --test inputs/dev.json --sample 8 --workers 1 --output adapted")
    record("experiment", "transfer experiment.toml")
    for path in Path("experiment").glob("readers/*/*"):
        if path.name not in ("cell.json", "predictions"):  # a cell's weights may be deleted once it is scored
            path.unlink()
    for name in ("report.html", "curves.png"):
        Path("experiment", name).unlink()


def make_ratings():
    for name in ("generator", "paper-generator"):
        options = "--limit 4 --reader none --beams 1"
        run(f"model eval inputs/train.json --model ./{name} {options} --predictions {name}.jsonl")
    run("model sheet generator.jsonl paper-generator.jsonl --sample 3 --output sheet.csv --key key.json")
    with open("sheet.csv", encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    with open("sheet.csv", "w", encoding="utf-8-sig", newline="") as file:
        filled = [[cell or str(1 + number % 3) for cell in row] for number, row in enumerate(rows)]
        csv.writer(file).writerows([header, *filled])
    record("ratings", "model ratings sheet.csv --key key.json")


if __name__ == "__main__":
    DATA.mkdir()
    os.chdir(DATA)
    for step in (make_inputs, make_reader, make_corpora, make_scheduled, make_experiments, make_ratings):
        step()
    Path("recorded.json").write_text(json.dumps({"modified": MODIFIED, "commands": commands}, indent=1) + "\n")
    for folder in list(DATA.rglob(".pivotqa/launch")):  # its heartbeats name the machine
        shutil.rmtree(folder)
    shutil.copytree(DATA, RELEASES / "d85ef33", ignore=lambda folder, _: SHARED if folder == str(DATA) else ())
    shutil.rmtree(DATA)
