"""Beam search for all pivots of a batch of paragraphs at once, over shared keys and values.

Each step extends a pivot's beams by every token. Of the best `beams` extensions, those that end the question are
finished; the best `beams` that do not end it go on. A question scores log-probability / length ** length_penalty,
and a pivot is done once its best finished question beats its best live beam. One beam is greedy decoding, and
sampling is one beam whose extension is drawn at random.

Shapes: N paragraphs with up to K pivots each; A pivots are still in the batch, each with W beams.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from qgcore.pivot.decode.sampling import sample
from qgcore.pivot.decode.shortlist import Shortlist, shortlist
from qgcore.pivot.model.attention import Grid
from qgcore.pivot.model.kv_cache import CrossKV, KVCache
from qgcore.pivot.model.network import Network
from qgcore.pivot.model.pivot_model import PivotModel
from qgcore.pivot.model.windows import EOS, PAD, WindowBatch
from qgcore.pivot.settings import Decoding

# Dropping the pivots that are done makes the host wait for the device; nothing else in a step does.
STEPS_BETWEEN_DROPS = {"cpu": 1, "cuda": 6}


class Hypothesis(NamedTuple):
    tokens: list[int]  # less the end mark
    score: float
    finished: bool  # false if it was cut off at the length limit


class _Beams(NamedTuple):
    """Each pivot's, the best first. W is 1 at first, when all beams would be alike."""

    pivots: Tensor  # [A], indices into the results
    paragraphs: Tensor  # [A], each below N
    positions: Tensor  # [A], among the paragraph's K pivots
    searching: Tensor  # [A], false for a pivot that is done and not yet dropped
    tokens: Tensor  # [A, W, steps], from the start mark on
    log_probabilities: Tensor  # [A, W]
    parents: Tensor  # [A, W], the rows of the last step that they continue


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


class _Finished(NamedTuple):
    """Each pivot's best finished question so far."""

    scores: Tensor  # [pivots], -inf for none
    tokens: Tensor  # [pivots, most tokens], filled up with end marks


def beam_search(
    model: PivotModel,
    batch: WindowBatch,
    cross_kv: CrossKV,
    used: Tensor,
    decoding: Decoding,
    draws: Tensor | None = None,
) -> list[Hypothesis]:
    """The best question of each pivot that `used` [N, K] marks, in that order.

    With `draws` [pivots, most tokens], uniform in [0, 1), it is sampled instead.
    """
    network, max_tokens, device = model.network, model.shape.max_question_tokens, used.device
    allowed = shortlist(network, model.common_pieces, batch)
    beams = _first_beams(used)
    count, width = len(beams.pivots), decoding.beams if draws is None else 1
    cache = KVCache(network.sizes, count, count * width * max_tokens, network.hardware)
    finished = _Finished(
        scores=torch.full((count,), -math.inf, device=device),
        tokens=torch.full((count, max_tokens), EOS, device=device),
    )
    for length in range(1, max_tokens + 1):
        if not len(beams.pivots):
            break
        penalty = length**decoding.length_penalty
        logits = _next_logits(network, beams, cache, cross_kv, allowed)
        if draws is None:
            extensions = _extend(beams, logits, allowed, width + 1)  # a beam has one way to end, so one spare
        else:
            extensions = _draw(beams, logits, allowed, draws[beams.pivots, length - 1], decoding.temperature)
        _record_finished(finished, beams, extensions.best(width), penalty)
        beams = _advance(beams, extensions.without(extensions.tokens == EOS).best(width))
        beams = _stop_beaten(beams, finished, penalty)
        if length % STEPS_BETWEEN_DROPS[device.type] == 0:
            beams, cross_kv, allowed = _drop_done(beams, cross_kv, allowed)
    return _hypotheses(finished, beams, max_tokens**decoding.length_penalty)


def _first_beams(used: Tensor) -> _Beams:
    paragraphs, positions = used.nonzero().unbind(1)
    pivots = torch.arange(len(paragraphs), device=used.device)
    return _Beams(
        pivots=pivots,
        paragraphs=paragraphs,
        positions=positions,
        searching=torch.ones_like(pivots, dtype=torch.bool),
        tokens=torch.full((len(pivots), 1, 1), PAD, device=used.device),
        log_probabilities=torch.zeros(len(pivots), 1, device=used.device),
        parents=pivots[:, None],
    )


def _next_logits(network: Network, beams: _Beams, cache: KVCache, cross_kv: CrossKV, allowed: Shortlist) -> Tensor:
    """One step of the decoder, [A * W, shortlisted pieces]."""
    (n, k), width = cross_kv.roles.shape[:2], beams.tokens.shape[1]
    first_rows = (beams.paragraphs * k + beams.positions) * width
    grid = Grid((n, k, width), (first_rows[:, None] + torch.arange(width, device=first_rows.device)).flatten())
    cache.add_step(beams.parents.flatten())
    return allowed.logits(network.step(beams.tokens[..., -1].flatten(), cache, grid, cross_kv), grid)


def _extend(beams: _Beams, logits: Tensor, allowed: Shortlist, count: int) -> _Extensions:
    """Each beam's `count` likeliest extensions."""
    pivots, width = beams.log_probabilities.shape
    log_probabilities, columns = logits.log_softmax(-1).topk(count)
    return _Extensions(
        log_probabilities=(beams.log_probabilities.view(-1, 1) + log_probabilities).view(pivots, -1),
        tokens=allowed.pieces[beams.paragraphs[:, None], columns.view(pivots, -1)],
        beams=(torch.arange(width * count, device=logits.device) // count).expand(pivots, -1),
    )


def _draw(beams: _Beams, logits: Tensor, allowed: Shortlist, draws: Tensor, temperature: float) -> _Extensions:
    """One extension of each pivot's one beam. Its log-probability is the model's own, whatever the temperature."""
    log_probabilities = logits.log_softmax(-1)
    columns = sample(log_probabilities, draws, temperature)
    return _Extensions(
        log_probabilities=beams.log_probabilities + log_probabilities.gather(1, columns),
        tokens=allowed.pieces[beams.paragraphs[:, None], columns],
        beams=torch.zeros_like(columns),
    )


def _record_finished(finished: _Finished, beams: _Beams, extensions: _Extensions, penalty: float) -> None:
    """Keep a pivot's best extension that ends the question, if it beats those that ended earlier."""
    ending = extensions.without(extensions.tokens != EOS)
    scores, best = (ending.log_probabilities / penalty).max(1, keepdim=True)
    questions = _tokens_of(beams, ending.beams.gather(1, best))[:, 0, 1:]
    own, length = beams.pivots, questions.shape[1]
    better = beams.searching & (scores[:, 0] > finished.scores[own])
    finished.scores[own] = torch.where(better, scores[:, 0], finished.scores[own])
    finished.tokens[own, :length] = torch.where(better[:, None], questions, finished.tokens[own, :length])


def _advance(beams: _Beams, chosen: _Extensions) -> _Beams:
    """The chosen extensions become the beams."""
    pivots, width = beams.log_probabilities.shape
    return beams._replace(
        tokens=torch.cat([_tokens_of(beams, chosen.beams), chosen.tokens[..., None]], dim=2),
        log_probabilities=chosen.log_probabilities,
        parents=torch.arange(pivots, device=chosen.beams.device)[:, None] * width + chosen.beams,
    )


def _tokens_of(beams: _Beams, which: Tensor) -> Tensor:
    """Those of the beams `which` [A, some], as [A, some, steps]."""
    return beams.tokens.take_along_dim(which[..., None], dim=1)


def _stop_beaten(beams: _Beams, finished: _Finished, penalty: float) -> _Beams:
    leads = beams.log_probabilities[:, 0] / penalty > finished.scores[beams.pivots]
    return beams._replace(searching=beams.searching & leads)


def _drop_done(beams: _Beams, cross_kv: CrossKV, allowed: Shortlist) -> tuple[_Beams, CrossKV, Shortlist]:
    """Drop the pivots that are done. Attention runs over every paragraph, so those go too once half are idle."""
    kept = beams.searching.nonzero().squeeze(1)
    beams = _Beams(*(part[kept] for part in beams))
    paragraphs, renumbered = beams.paragraphs.unique(return_inverse=True)
    if 2 * len(paragraphs) > len(cross_kv.roles):
        return beams, cross_kv, allowed
    return beams._replace(paragraphs=renumbered), cross_kv.select(paragraphs), allowed.select(paragraphs)


def _hypotheses(finished: _Finished, beams: _Beams, penalty: float) -> list[Hypothesis]:
    """A pivot without a finished question gets its best beam, cut off."""
    ended = finished.scores.isfinite()
    if (cut_off := ~ended[beams.pivots]).any():
        finished.tokens[beams.pivots[cut_off]] = beams.tokens[cut_off, 0, 1:]
        finished.scores[beams.pivots[cut_off]] = beams.log_probabilities[cut_off, 0] / penalty
    return [
        Hypothesis(tokens[: tokens.index(EOS)] if done else tokens, score, done)
        for tokens, score, done in zip(finished.tokens.tolist(), finished.scores.tolist(), ended.tolist(), strict=True)
    ]
