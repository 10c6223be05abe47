"""Write the model-written pairs as gold files: python -m labels.written OUTPUT PARAGRAPHS..."""

import sys
from collections.abc import Iterator

from labels.rows import Row, read, with_paragraphs
from qgcore.metrics.copying import overlap
from qgcore.storage import files


def gold_rows(name: str, folders: tuple[str, ...]) -> Iterator[Row]:
    """Yield a file's pairs. Only those that are to stand alone have a title."""
    for line, row in enumerate(with_paragraphs(read(name), folders)):
        text = row["text"]
        for number, (question, start, end) in enumerate(row["pairs"]):
            answers = {"text": [text[start:end]], "answer_start": [start]}
            title = row.get("shown_title", "")
            yield {"id": f"{line}-{number}", "title": title, "context": text, "question": question, "answers": answers}


def main(output: str, *folders: str) -> None:
    pairs = list(gold_rows("written", folders))
    files.write_json_lines(f"{output}/written.jsonl", pairs)
    reworded = (pair for pair in pairs if overlap(pair["question"], pair["context"]) < 1)
    files.write_json_lines(f"{output}/reworded.jsonl", reworded)
    files.write_json_lines(f"{output}/named.jsonl", gold_rows("named", folders))


if __name__ == "__main__":
    main(*sys.argv[1:])
