"""Beam search for all pivots of a batch of paragraphs at once, over shared keys and values.

Each step extends a pivot's beams by every token. Of the best `beams` extensions, those that end the question are
finished; the best `beams` that do not end it go on. A question scores log-probability / length ** length_penalty,
and a pivot is done once its best finished question beats its best live beam. One beam is greedy decoding, and
sampling is one beam whose extension is drawn at random.

The search runs in stages. Between them the host waits for the device, to drop what is done. Within one, every step has
the same shapes and writes in place, so that a GPU can replay it as a graph. On a CPU each step is a stage.

Shapes: N paragraphs with up to K pivots each; A pivots are still in the batch, each with W beams; L tokens at most.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from qgcore.pivot.decode.sampling import sample
from qgcore.pivot.decode.shortlist import Shortlist, shortlist
from qgcore.pivot.model.attention import Grid
from qgcore.pivot.model.kv_cache import CrossKV, KVCache, SparseKVCache, StaticKVCache
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.model.windows import EOS, PAD, WindowBatch
from qgcore.pivot.settings import Decoding
from qgcore.runtime import cuda_graphs

# The steps after which a stage ends, before the last: most questions have ended by the first, and nearly all by the
# second. None: after every step, and only live beams take the next.
STAGE_ENDS = {"cpu": None, "cuda": (16, 24)}


class Hypothesis(NamedTuple):
    tokens: list[int]  # less the end mark
    score: float
    finished: bool  # false if it was cut off at the length limit


class _Beams(NamedTuple):
    """Each pivot's, the best first."""

    pivots: Tensor  # [A], indices into the results
    paragraphs: Tensor  # [A], each below N
    positions: Tensor  # [A], among the paragraph's K pivots
    log_probabilities: Tensor  # [A, W], -inf for a beam that is not live
    tokens: Tensor  # [A, W, 1 + L], from the start mark on, filled up with end marks
    lineage: Tensor  # [A, W, 1 + L], for each token the place below W at which it entered the decoder


class _Extensions(NamedTuple):
    """Some ways to add a token to each pivot's beams, all [A, ways]."""

    log_probabilities: Tensor  # of the beam with that token
    tokens: Tensor
    beams: Tensor  # each below W

    def best(self, count: int) -> "_Extensions":
        log_probabilities, places = self.log_probabilities.topk(count)
        return _Extensions(log_probabilities, self.tokens.gather(1, places), self.beams.gather(1, places))

    def without(self, barred: Tensor) -> "_Extensions":
        return self._replace(log_probabilities=self.log_probabilities.masked_fill(barred, -math.inf))


def beam_search(
    model: PivotModel,
    batch: WindowBatch,
    cross_kv: CrossKV,
    used: Tensor,
    decoding: Decoding,
    draws: Tensor | None = None,
) -> list[Hypothesis]:
    """The best question of each pivot that `used` [N, K] marks, in that order.

    With `draws` [pivots, L], uniform in [0, 1), it is sampled instead.
    """
    allowed = shortlist(model.network, model.common_pieces, batch)
    search = Search(model, cross_kv, allowed, used.nonzero(), decoding, draws)
    max_tokens, taken = model.shape.max_question_tokens, 0
    ends = STAGE_ENDS[used.device.type] or range(1, max_tokens)
    for end in [*(end for end in ends if end < max_tokens), max_tokens]:
        if not search.begin_stage(end):
            break
        cuda_graphs.repeat(search.step, end - taken, used.device)
        taken = end
    return search.hypotheses()


class Search:
    def __init__(
        self,
        model: PivotModel,
        cross_kv: CrossKV,
        allowed: Shortlist,
        places: Tensor,
        decoding: Decoding,
        draws: Tensor | None,
    ) -> None:
        """`places` [A, 2] has each pivot's paragraph, and its position there."""
        network, max_tokens, device = model.network, model.shape.max_question_tokens, places.device
        count, width = len(places), decoding.beams if draws is None else 1
        self._network, self._cross_kv, self._allowed = network, cross_kv, allowed
        self._decoding, self._draws, self._margin = decoding, draws, model.beam_margin
        self._static = STAGE_ENDS[device.type] is not None
        self._cache: KVCache = (
            StaticKVCache(network.sizes, count, width, network.hardware)
            if self._static
            else SparseKVCache(network.sizes, count, width, max_tokens, network.hardware)
        )
        self._beams = _first_beams(places, width, max_tokens)
        self._position = torch.zeros(1, dtype=torch.long, device=device)  # of the token that the next step reads
        self._bias = network.decoder_bias(max_tokens)
        # Each pivot's best finished question so far.
        self._scores = torch.full((count,), -math.inf, device=device)
        self._questions = torch.full((count, max_tokens), EOS, device=device)

    def begin_stage(self, end: int) -> bool:
        """Drop the pivots that are done, and fix the shapes of the steps up to `end`. False if no pivot is left."""
        kept = self._beams.log_probabilities[:, 0].isfinite().nonzero().squeeze(1)
        if not len(kept):
            return False
        self._beams = _Beams(*(part[kept] for part in self._beams))
        if self._static:
            self._drop_idle_paragraphs()
        self.fix_shapes(kept, end)
        return True

    def fix_shapes(self, kept: Tensor, end: int) -> None:
        beams, (n, k) = self._beams, self._cross_kv.roles.shape[:2]
        live, width = beams.log_probabilities.flatten().isfinite(), beams.tokens.shape[1]
        self._rows = torch.arange(len(live), device=live.device) if self._static else live.nonzero().squeeze(1)
        pivots = (beams.paragraphs * k + beams.positions)[self._rows // width]
        self._grid = Grid((n, k, width), pivots * width + self._rows % width)
        self._memory = self._cross_kv if self._static else self._cross_kv.by_row(pivots)
        self._cache.resize(kept, end)
        self._end = end

    def step(self) -> None:
        penalty = (self._position + 1) ** self._decoding.length_penalty
        extensions, width = self._extend(self._next_logits().log_softmax(-1)), self._beams.tokens.shape[1]
        self._record_finished(extensions.best(width), penalty)
        self._position += 1
        self._advance(extensions.without(extensions.tokens == EOS).best(width))
        self._stop_beaten(penalty)

    def hypotheses(self) -> list[Hypothesis]:
        """A pivot without a finished question gets its best beam, cut off."""
        beams, ended = self._beams, self._scores.isfinite()
        penalty = self._questions.shape[1] ** self._decoding.length_penalty
        self._record(~ended[beams.pivots], beams.log_probabilities[:, 0] / penalty, beams.tokens[:, 0])
        found = zip(self._questions.tolist(), self._scores.tolist(), ended.tolist(), strict=True)
        return [
            Hypothesis(tokens[: tokens.index(EOS)] if done else tokens, score, done) for tokens, score, done in found
        ]

    def _drop_idle_paragraphs(self) -> None:
        """A static step attends over every paragraph. The copy pays once half are idle."""
        paragraphs, renumbered = self._beams.paragraphs.unique(return_inverse=True)
        if 2 * len(paragraphs) <= len(self._cross_kv.roles):
            self._beams = self._beams._replace(paragraphs=renumbered)
            self._cross_kv, self._allowed = self._cross_kv.select(paragraphs), self._allowed.select(paragraphs)

    def _next_logits(self) -> Tensor:
        """One step of the decoder, [rows, shortlisted pieces]."""
        beams, position = self._beams, self._position
        bias = self._bias.index_select(1, position)[:, 0, : self._end]
        self._cache.begin_step(position, beams.lineage[..., : self._end], self._rows, bias)
        tokens = beams.tokens.index_select(2, position).flatten()[self._rows]
        states = self._network.step(tokens, position, self._cache, self._grid, self._memory)
        return self._allowed.logits(states, self._grid)

    def _extend(self, log_probabilities: Tensor) -> _Extensions:
        """Each beam's likeliest, or its drawn one, which has the model's own probability whatever the temperature."""
        beams, (count, width) = self._beams, self._beams.log_probabilities.shape
        if self._draws is None:
            columns = log_probabilities.topk(width + 1).indices  # a beam has one way to end, so one spare
        else:
            draws = self._draws.index_select(1, self._position)[beams.pivots, 0]
            columns = sample(log_probabilities, draws, self._decoding.temperature)
        own = Grid((1, count, width), self._rows)
        totals = beams.log_probabilities[..., None] + own.spread(log_probabilities.gather(1, columns))[0]
        return _Extensions(
            log_probabilities=totals.flatten(1),
            tokens=self._allowed.pieces[beams.paragraphs[:, None], own.spread(columns).view(count, -1)],
            beams=torch.arange(width, device=totals.device)[:, None].expand_as(totals).flatten(1),
        )

    def _record_finished(self, extensions: _Extensions, penalty: Tensor) -> None:
        """Keep a pivot's best extension that ends the question, if it beats those that ended earlier."""
        best = extensions.without(extensions.tokens != EOS).best(1)
        scores = best.log_probabilities[:, 0] / penalty
        self._record(scores > self._scores[self._beams.pivots], scores, _of(self._beams.tokens, best.beams)[:, 0])

    def _record(self, better: Tensor, scores: Tensor, tokens: Tensor) -> None:
        own = self._beams.pivots
        self._scores.index_copy_(0, own, scores.where(better, self._scores[own]))
        self._questions.index_copy_(0, own, tokens[:, 1:].where(better[:, None], self._questions[own]))

    def _advance(self, chosen: _Extensions) -> None:
        """The chosen extensions become the beams."""
        beams = self._beams
        places = torch.arange(chosen.beams.shape[1], device=chosen.beams.device).expand_as(chosen.beams)
        for history, newest in ((beams.tokens, chosen.tokens), (beams.lineage, places)):
            history.copy_(_of(history, chosen.beams)).index_copy_(2, self._position, newest[..., None])
        beams.log_probabilities.copy_(chosen.log_probabilities)

    def _stop_beaten(self, penalty: Tensor) -> None:
        """All the beams of a pivot that is done, and with a margin, each that trails too far."""
        totals = self._beams.log_probabilities
        beaten = totals / penalty <= self._scores[self._beams.pivots, None]
        if self._margin is None:
            totals.masked_fill_(beaten[:, :1], -math.inf)
        else:
            totals.masked_fill_(beaten | (totals < totals[:, :1] - self._margin), -math.inf)


def _first_beams(places: Tensor, width: int, max_tokens: int) -> _Beams:
    """Only one of a pivot's is live, since all would be alike."""
    tokens = places.new_full((len(places), width, 1 + max_tokens), EOS)
    tokens[..., 0].fill_(PAD)
    log_probabilities = torch.zeros(len(places), width, device=places.device)
    log_probabilities[:, 1:].fill_(-math.inf)
    pivots = torch.arange(len(places), device=places.device)
    return _Beams(pivots, places[:, 0], places[:, 1], log_probabilities, tokens, torch.zeros_like(tokens))


def _of(history: Tensor, beams: Tensor) -> Tensor:
    """The tokens or the lineage of the `beams` [A, some], as [A, some, 1 + L]."""
    return history.gather(1, beams[..., None].expand(-1, -1, history.shape[2]))
