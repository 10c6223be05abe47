"""python labels/written.py SQUAD_TRAIN FOLDER: the model-written pairs with their paragraphs, as two gold files."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qgcore.corpus.ids import paragraph_id
from qgcore.datasets.squad import read_questions
from qgcore.metrics.copying import overlap
from qgcore.storage import files, text_files


def written_pairs(squad: str) -> Iterator[dict[str, Any]]:
    texts = {paragraph_id(question.context): question.context for question in read_questions(squad)}
    for line, row in text_files.read_json_lines(str(Path(__file__).with_name("written.jsonl.xz"))):
        text = row.get("text") or texts[row["paragraph_id"]]
        for number, (question, start, end) in enumerate(row["pairs"]):
            answers = {"text": [text[start:end]], "answer_start": [start]}
            yield {"id": f"{line}-{number}", "context": text, "question": question, "answers": answers}


def main(squad: str, folder: str) -> None:
    pairs = list(written_pairs(squad))
    files.write_json_lines(f"{folder}/written.jsonl", pairs)
    reworded = (pair for pair in pairs if overlap(pair["question"], pair["context"]) < 1)
    files.write_json_lines(f"{folder}/reworded.jsonl", reworded)


if __name__ == "__main__":
    main(*sys.argv[1:])
