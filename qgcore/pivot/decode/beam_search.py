"""Beam search for all pivots of a batch of windows at once, over shared keys and values.

Each step extends a pivot's beams by every token. Of the best `beams` extensions, those that end the question are
finished; the best `beams` that do not end it go on. A question scores log-probability / length ** length_penalty,
and a pivot is done once its best finished question beats its best live beam. One beam is greedy decoding, and
sampling is one beam whose extension is drawn at random.

The search runs in stages, and drops what is done only between them, because that makes the host wait for a GPU. On a
CPU each step is a stage.

Shapes: N windows with up to K pivots each; A pivots are still in the batch, each with W beams; L tokens at most.
"""

import math
import random
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from qgcore.pivot.decode.shortlist import Shortlist, make_shortlist
from qgcore.pivot.model.batches import Grid, WindowBatch
from qgcore.pivot.model.kv_cache import CrossKV, DenseKVCache, KVCache, RowKV, SparseKVCache
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.model.windows import EOS, PAD
from qgcore.pivot.settings import Decoding

# The steps after which a stage ends, before the last: most questions have ended by the first, and nearly all by the
# second. None means after every step, and then only live beams take the next.
STAGE_ENDS = {"cpu": None, "cuda": (16, 24)}
TOP_K = 20  # sampling draws from so many tokens, since a small model's tail is mostly ungrammatical


class Hypothesis(NamedTuple):
    """A pivot's best question."""

    tokens: list[int]  # without the end mark
    score: float
    finished: bool  # false if it was cut off at the length limit


class _Beams(NamedTuple):
    """The beams of each pivot that is still in the batch, the best first."""

    pivots: Tensor  # [A], indices into the results
    windows: Tensor  # [A], each below N
    columns: Tensor  # [A], each below K
    log_probabilities: Tensor  # [A, W], -inf for a beam that is not live
    tokens: Tensor  # [A, W, 1 + L], from the start mark on, filled up with end marks
    lineage: Tensor  # [A, W, 1 + L], for each token the slot below W in which it entered the decoder


class _Extensions(NamedTuple):
    """Ways to add a token to each pivot's beams. Each tensor is [A, ways]."""

    log_probabilities: Tensor  # of the beam with that token
    tokens: Tensor
    beams: Tensor  # each below W

    def best(self, count: int) -> "_Extensions":
        log_probabilities, indices = self.log_probabilities.topk(count)
        return _Extensions(log_probabilities, self.tokens.gather(1, indices), self.beams.gather(1, indices))

    def without(self, mask: Tensor) -> "_Extensions":
        return self._replace(log_probabilities=self.log_probabilities.masked_fill(mask, -math.inf))


def beam_search(
    model: PivotModel,
    batch: WindowBatch,
    cross_kv: CrossKV,
    pivot_mask: Tensor,
    decoding: Decoding,
    draws: Tensor | None = None,
) -> list[Hypothesis]:
    """Find the best question of each pivot that `pivot_mask` [N, K] marks, in that order.

    With `draws` [pivots, L] from `uniform_draws`, each question is sampled instead.
    """
    shortlist = make_shortlist(model.network, model.common_pieces, batch)
    search = Search(model, cross_kv, shortlist, pivot_mask.nonzero(), decoding, draws)
    max_tokens = model.shape.max_question_tokens
    stage_ends = STAGE_ENDS[model.device.type] or range(1, max_tokens)
    for end in [*(end for end in stage_ends if end < max_tokens), max_tokens]:
        unfinished = search.unfinished_pivots()
        if not len(unfinished):
            break
        search.drop_finished(unfinished)
        search.begin_stage(unfinished, end)
        while search.length < end:
            search.step()
    return search.hypotheses()


class Search:
    """The state of a beam search. `begin_stage` and `step` never wait for a GPU."""

    def __init__(
        self,
        model: PivotModel,
        cross_kv: CrossKV,
        shortlist: Shortlist,
        cells: Tensor,
        decoding: Decoding,
        draws: Tensor | None,
    ) -> None:
        """Start a search for the pivots at `cells`, [A, 2], of the [N, K] grid."""
        network = model.network
        max_tokens = model.shape.max_question_tokens
        count = len(cells)
        self.length = 0  # the tokens that each beam has so far
        self._network = network
        self._cross_kv = cross_kv
        self._shortlist = shortlist
        self._decoding = decoding
        self._draws = draws
        self._margin = model.beam_margin
        self._width = decoding.beams if draws is None else 1
        self._is_dense = STAGE_ENDS[model.device.type] is not None
        self._cache: KVCache
        if self._is_dense:
            self._cache = DenseKVCache(network.config, count, self._width, network.hardware)
        else:
            self._cache = SparseKVCache(network.config, count, self._width, max_tokens, network.kv_dtype)
        self._row_kv = None if self._is_dense else RowKV(cross_kv)
        self._beams = _first_beams(cells, self._width, max_tokens)
        self._positions = torch.arange(max_tokens, device=model.device)
        self._position_bias = network.decoder_bias(max_tokens)
        # Each pivot's best finished question so far.
        self._best_scores = torch.full((count,), -math.inf, device=model.device)
        self._best_tokens = torch.full((count, max_tokens), EOS, device=model.device)

    def unfinished_pivots(self) -> Tensor:
        """Return the indices, below A, of the pivots that have a live beam."""
        return self._beams.log_probabilities[:, 0].isfinite().nonzero().squeeze(1)

    def drop_finished(self, unfinished: Tensor) -> None:
        """Keep only the beams of the `unfinished` pivots."""
        self._beams = _Beams(*(tensor[unfinished] for tensor in self._beams))
        if not self._is_dense:
            return
        # A dense step attends over every window. Copying those still in use pays once half are idle.
        windows, renumbered = self._beams.windows.unique(return_inverse=True)
        if 2 * len(windows) <= len(self._cross_kv.roles):
            self._beams = self._beams._replace(windows=renumbered)
            self._cross_kv = self._cross_kv.select(windows)
            self._shortlist = self._shortlist.select(windows)

    def begin_stage(self, unfinished: Tensor, end: int) -> None:
        """Choose the rows that take the steps up to `end`, and fit the cache to them."""
        beams = self._beams
        n, k = self._cross_kv.roles.shape[:2]
        is_live = beams.log_probabilities.flatten().isfinite()
        if self._is_dense:
            self._rows = torch.arange(len(is_live), device=is_live.device)
        else:
            self._rows = is_live.nonzero().squeeze(1)
        cells = (beams.windows * k + beams.columns)[self._rows // self._width]
        self._grid = Grid((n, k, self._width), cells * self._width + self._rows % self._width)
        if self._row_kv:
            self._row_kv.begin_step(cells)
        self._cache.resize(unfinished, end)

    def step(self) -> None:
        """Add one token to every live beam."""
        extensions = self._extend(self._next_logits().log_softmax(-1))
        penalty = (self._positions[self.length] + 1) ** self._decoding.length_penalty
        self._record_finished(extensions.best(self._width), penalty)
        self._advance(extensions.without(extensions.tokens == EOS).best(self._width))
        self._stop_beaten(penalty)

    def hypotheses(self) -> list[Hypothesis]:
        """Return each pivot's best question. A pivot without a finished one gets its best beam, cut off."""
        beams = self._beams
        is_finished = self._best_scores.isfinite()
        penalty = self._best_tokens.shape[1] ** self._decoding.length_penalty
        self._record(~is_finished[beams.pivots], beams.log_probabilities[:, 0] / penalty, beams.tokens[:, 0])
        results = zip(self._best_tokens.tolist(), self._best_scores.tolist(), is_finished.tolist(), strict=True)
        return [
            Hypothesis(tokens[: tokens.index(EOS)] if finished else tokens, score, finished)
            for tokens, score, finished in results
        ]

    def _next_logits(self) -> Tensor:
        """Run one step of the decoder, and return the logits, [rows, shortlisted pieces]."""
        position = self.length
        bias = self._position_bias[:, position, : position + 1]
        self._cache.begin_step(self._beams.lineage[..., : position + 1], self._rows, bias)
        tokens = self._beams.tokens[..., position].flatten()[self._rows]
        cross_kv = self._row_kv or self._cross_kv
        states = self._network.step(tokens, self._positions[position, None], self._cache, self._grid, cross_kv)
        return self._shortlist.logits(states, self._grid)

    def _extend(self, log_probabilities: Tensor) -> _Extensions:
        """List each beam's likeliest extensions, or its drawn one, which is scored without the temperature."""
        beams = self._beams
        count = len(beams.pivots)
        if self._draws is None:
            choices = log_probabilities.topk(self._width + 1).indices  # a beam has one way to end, so one spare
        else:
            choices = sample(log_probabilities, self._draws[:, self.length][beams.pivots], self._decoding.temperature)
        grid = Grid((1, count, self._width), self._rows)
        totals = beams.log_probabilities[..., None] + grid.scatter(log_probabilities.gather(1, choices))[0]
        return _Extensions(
            log_probabilities=totals.flatten(1),
            tokens=self._shortlist.pieces[beams.windows[:, None], grid.scatter(choices).view(count, -1)],
            beams=torch.arange(self._width, device=totals.device)[:, None].expand_as(totals).flatten(1),
        )

    def _record_finished(self, extensions: _Extensions, penalty: Tensor) -> None:
        """Keep a pivot's best extension that ends the question, if it beats those that ended earlier."""
        best = extensions.without(extensions.tokens != EOS).best(1)
        scores = best.log_probabilities[:, 0] / penalty
        is_better = scores > self._best_scores[self._beams.pivots]
        self._record(is_better, scores, _select_beams(self._beams.tokens, best.beams)[:, 0])

    def _record(self, is_better: Tensor, scores: Tensor, tokens: Tensor) -> None:
        pivots = self._beams.pivots
        self._best_scores.index_copy_(0, pivots, scores.where(is_better, self._best_scores[pivots]))
        self._best_tokens.index_copy_(0, pivots, tokens[:, 1:].where(is_better[:, None], self._best_tokens[pivots]))

    def _advance(self, chosen: _Extensions) -> None:
        """Make the chosen extensions the beams."""
        self.length += 1
        tokens = _select_beams(self._beams.tokens, chosen.beams)
        tokens[..., self.length].copy_(chosen.tokens)
        lineage = _select_beams(self._beams.lineage, chosen.beams)
        lineage[..., self.length].copy_(torch.arange(self._width, device=lineage.device))
        self._beams = self._beams._replace(log_probabilities=chosen.log_probabilities, tokens=tokens, lineage=lineage)

    def _stop_beaten(self, penalty: Tensor) -> None:
        """Stop all the beams of a pivot that is done. With a margin, also stop each beam that trails too far."""
        totals = self._beams.log_probabilities
        is_beaten = totals / penalty <= self._best_scores[self._beams.pivots, None]
        if self._margin is None:
            totals.masked_fill_(is_beaten[:, :1], -math.inf)
        else:
            totals.masked_fill_(is_beaten | (totals < totals[:, :1] - self._margin), -math.inf)


def _first_beams(cells: Tensor, width: int, max_tokens: int) -> _Beams:
    """Make beams that hold only the start mark. Only one of a pivot's is live, since all would be alike."""
    tokens = cells.new_full((len(cells), width, 1 + max_tokens), EOS)
    tokens[..., 0].fill_(PAD)
    log_probabilities = torch.zeros(len(cells), width, device=cells.device)
    log_probabilities[:, 1:].fill_(-math.inf)
    pivots = torch.arange(len(cells), device=cells.device)
    return _Beams(pivots, cells[:, 0], cells[:, 1], log_probabilities, tokens, lineage=torch.zeros_like(tokens))


def _select_beams(history: Tensor, beams: Tensor) -> Tensor:
    """Gather the tokens or the lineage of `beams` [A, count], as [A, count, 1 + L]."""
    return history.gather(1, beams[..., None].expand(-1, -1, history.shape[2]))


def uniform_draws(seeds: Iterable[str], steps: int, device: torch.device) -> Tensor:
    """Draw [seeds, steps] numbers in [0, 1). Each row depends on its seed alone, and so not on its batch."""
    draws = np.array([[rng.random() for _ in range(steps)] for rng in map(random.Random, seeds)], np.float32)
    return torch.from_numpy(draws).to(device, non_blocking=True)


def sample(log_probabilities: Tensor, draws: Tensor, temperature: float) -> Tensor:
    """Pick a column of each row, [rows, 1], where its draw falls among the likeliest's cumulative probabilities."""
    top, columns = log_probabilities.topk(min(TOP_K, log_probabilities.shape[1]))
    cumulative = (top / temperature).softmax(-1).cumsum(-1)
    return columns.gather(1, (cumulative[:, :-1] <= draws[:, None]).sum(1, keepdim=True))
