"""Flags that the commands which build or export a corpus share. Those of the filters derive from their table."""

from jobs import options
from jobs.options import Flags, Parser
from qgcore.build.settings import DUMP_WORDS, ExtractSettings
from qgcore.pairs.filters import table
from qgcore.pairs.settings import GenerateSettings, filters_named

PARAGRAPHS, KEPT, OUTPUT = "which paragraphs", "which pairs are kept", "the corpus"


def add_inputs(parser: Parser) -> None:
    text = (
        "a dump, a document (text, Markdown, MDX, reST, HTML, PDF or Word), a table, a folder of documents and tables"
    )
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help=f"{text}, or a folder written by `extract`")


def add_corpus(parser: Parser) -> None:
    flags = parser.section(OUTPUT)
    options.add_output(flags)
    options.add_setting(flags, ExtractSettings, "licence", str, "NAME", "of text that is not Wikipedia's")


def add_shard_size(parser: Parser) -> None:
    text = "paragraphs a shard (default: up to 2000)"
    options.add_setting(parser.section(OUTPUT), ExtractSettings, "shard_size", int, "N", text)


def add_paragraphs(parser: Parser, sample: int | None = None) -> None:
    flags = parser.section(PARAGRAPHS)
    text = "take a uniform sample of N paragraphs" + (f" (default: {sample})" if sample else "")
    flags.add_argument("--sample", type=int, default=sample, metavar="N", help=text)
    options.add_setting(flags, ExtractSettings, "seed", int, "S", "of the sample")
    options.add_setting(flags, ExtractSettings, "min_words", int, "N", f"of a paragraph (of a dump: {DUMP_WORDS[0]})")
    options.add_setting(flags, ExtractSettings, "max_words", int, "N", f"of a paragraph (of a dump: {DUMP_WORDS[1]})")
    text = "merge a document's sections up to about N words, under their title and heading; 0 merges nothing"
    options.add_setting(flags, ExtractSettings, "passage_words", int, "N", text)
    options.add_setting(flags, ExtractSettings, "text_column", str, "NAME", "of a table (default: text or context)")
    options.add_setting(flags, ExtractSettings, "encoding", str, "NAME", "of text files and tables (default: UTF-8)")
    text = "take only the articles of this .txt file of titles, or SQuAD-format file; may be repeated"
    flags.add_argument("--include", action="append", default=[], metavar="TITLES", help=text)
    text = "take only a dump's articles in this category, and any of --include; may be repeated"
    flags.add_argument("--category", action="append", default=[], metavar="NAME", help=text)
    options.add_exclude(flags)
    flags.add_argument("--allow-partial", action="store_true", help="keep what a damaged input gave")


def add_filters(parser: Parser) -> None:
    flags, default = parser.section(KEPT), ",".join(table.default_names())
    others = ", ".join(one.name for one in table.filters() if not one.by_default)
    flags.add_argument("--filters", type=filters_named, metavar="LIST|none", help=f"default: {default}; also: {others}")
    for name, scorer in table.scorers().items():
        if scorer.help:
            flags.add_argument(_flag(name), metavar="M", help=scorer.help)
    for setting, threshold in table.thresholds().items():
        text = threshold.help + ("" if threshold.default is None else f" (default: {threshold.default})")
        flags.add_argument(_flag(setting), type=float, metavar="X", help=text)


def add_unanswerable(parser: Parser) -> None:
    text = "add questions that their paragraph does not answer, as this share of the kept rows"
    options.add_setting(parser.section(KEPT), GenerateSettings, "unanswerable", float, "SHARE", text)


def add_new_thresholds(flags: Flags) -> None:
    for setting, threshold in table.thresholds().items():
        flags.add_argument(_flag(setting), type=float, metavar="X", help=f"keep this {threshold.score} score or more")


def _flag(setting: str) -> str:
    return f"--{setting.replace('_', '-')}"
