"""The requests about one shard: the replies, stored as they arrive, and the counts of what they cost."""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from qgcore.counters import Counters
from qgcore.errors import InputError
from qgcore.pairs.candidate import SERVER_ERROR
from qgcore.paragraph import Paragraph
from qgcore.storage import files

FOLDER = "replies"  # within a corpus's work folder, with a folder for each shard that is not yet committed
ANSWERED = "answered"


class Reply(NamedTuple):
    """What a server gave for one request."""

    outcome: str  # ANSWERED, or a candidate's fault
    text: str  # what the model wrote, or else what went wrong
    is_cut_off: bool = False
    tokens: Mapping[str, int] = {}  # by kind, including those of any trial or repeat that it took
    refused_fields: Sequence[str] = ()  # the default fields that were left out, since the server refuses them


class Session:
    """The state of the requests about some paragraphs.

    Args:
        counters: Gets the requests by outcome, and their tokens.
        work_folder: The corpus's bookkeeping, where replies and token counts are stored. Without one, none is.
        shard: The name of the shard.
        max_failed: On how many paragraphs the server may fail before the job stops.
    """

    def __init__(
        self,
        counters: Counters | None = None,
        work_folder: str | None = None,
        shard: str = "",
        max_failed: float = math.inf,
    ) -> None:
        self.counters = counters or Counters()
        self.work_folder = work_folder
        self._shard = shard
        self._max_failed = max_failed
        self._counted_keys: set[str] = set()
        self._failed_texts: set[str] = set()

    def load(self, key: str) -> Reply | None:
        """Read the reply that an earlier attempt at the shard got for the request with this key."""
        if key not in self._stored_keys:
            return None
        try:
            return Reply(**json.loads(files.read_bytes(f"{self._folder}/{key}.json")))
        except (FileNotFoundError, ValueError):  # another attempt has committed the shard, or a power cut emptied it
            return None

    def store(self, key: str, reply: Reply) -> None:
        """Store a reply. A server's error is not stored: it cost nothing, and a resumed job should ask again."""
        if self.work_folder and reply.outcome != SERVER_ERROR:
            files.write_json(f"{self._folder}/{key}.json", reply._asdict())
            self._stored_keys.add(key)

    def count(self, key: str, reply: Reply, paragraph: Paragraph) -> None:
        """Count a reply, and stop the job if the server has failed on too many paragraphs."""
        if key in self._counted_keys and key in self._stored_keys:  # it was read back, and cost nothing more
            return
        self._counted_keys.add(key)
        example = None if reply.outcome == ANSWERED else f"{paragraph.title or paragraph.document_id}: {reply.text}"
        self.counters.add("requests", reply.outcome, example=example)
        for kind, count in reply.tokens.items():
            self.counters.add("tokens", kind, count)
        for name in reply.refused_fields:
            self.counters.add("requests_without", name)
        if reply.outcome == SERVER_ERROR:
            self._failed_texts.add(paragraph.text)
            if len(self._failed_texts) > self._max_failed:
                problem = f"the server failed on {len(self._failed_texts)} of its paragraphs, such as {example}"
                raise InputError(f"{self._shard}: {problem}; repair the server, or raise max_failed_share and resume")

    @property
    def _folder(self) -> str:
        return f"{self.work_folder}/{FOLDER}/{self._shard}"

    @cached_property
    def _stored_keys(self) -> set[str]:
        return {name.removesuffix(".json") for name in files.list_names(self._folder)} if self.work_folder else set()
