"""Beam search for all pivots of a batch of paragraphs at once, over shared keys and values.

Each step extends a pivot's beams by every token. Of the best `beams` extensions, those that end the question are
finished; the best `beams` that do not end it go on. A question scores log-probability / length ** length_penalty,
and a pivot is done once its best finished question beats its best live beam. One beam is greedy decoding.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from qgcore.pivot.attention import Grid, Memory
from qgcore.pivot.network import Network
from qgcore.pivot.settings import Decoding
from qgcore.pivot.windows import EOS, PAD


class Hypothesis(NamedTuple):
    tokens: list[int]  # less the end mark
    score: float
    finished: bool  # false if it was cut off at the length limit


def beam_search(
    network: Network, memory: Memory, used: Tensor, decoding: Decoding, max_tokens: int
) -> list[Hypothesis]:
    """The best question of each pivot that `used` [N, K] marks, in that order."""
    (count, pivots), beams, device = used.shape, decoding.beams, used.device
    places = used.flatten().nonzero().squeeze(1)
    best_scores = torch.full((len(places),), -math.inf, device=device)
    best_tokens = torch.full((len(places), max_tokens), EOS, device=device)
    finished = torch.ones(len(places), dtype=torch.bool, device=device)

    # A pivots are live, each with W beams. W is 1 at first, when all beams would be alike.
    live = torch.arange(len(places), device=device)
    tokens = torch.full((len(live), 1, 1), PAD, device=device)  # [A, W, steps]
    totals = torch.zeros(len(live), 1, device=device)  # [A, W]
    parents, cache = live, list[Tensor]()
    for length in range(1, max_tokens + 1):
        if not len(live):
            break
        width, each = tokens.shape[1], torch.arange(len(live), device=device)
        grid = Grid((count, pivots, width), (places[live, None] * width + torch.arange(width, device=device)).flatten())
        logits = network.step(tokens[..., -1].flatten(), parents, cache, grid, memory)
        candidates, choices = _extensions(logits, totals, beams + 1)  # a beam has one way to end, so one spare
        penalty = length**decoding.length_penalty

        top, where = candidates.topk(beams)
        ended, which = top.masked_fill(choices.gather(1, where) != EOS, -math.inf).max(1)
        better = ended / penalty > best_scores[live]
        best_scores[live[better]] = ended[better] / penalty
        best_tokens[live[better], : length - 1] = tokens[each, where[each, which] // (beams + 1), 1:][better]

        totals, where = candidates.masked_fill(choices == EOS, -math.inf).topk(beams)
        beam = where // (beams + 1)
        tokens = torch.cat([tokens[each[:, None], beam], choices.gather(1, where)[..., None]], dim=2)
        going = totals[:, 0] / penalty > best_scores[live]
        parents = (each[:, None] * width + beam)[going].flatten()
        live, tokens, totals = live[going], tokens[going], totals[going]

    cut_off = best_scores[live].isinf()
    if cut_off.any():
        finished[live[cut_off]] = False
        best_tokens[live[cut_off]] = tokens[cut_off, 0, 1:]
        best_scores[live[cut_off]] = totals[cut_off, 0] / max_tokens**decoding.length_penalty
    return [
        Hypothesis(row[: row.index(EOS)] if done else row, score, done)
        for row, score, done in zip(best_tokens.tolist(), best_scores.tolist(), finished.tolist(), strict=True)
    ]


def _extensions(logits: Tensor, totals: Tensor, keep: int) -> tuple[Tensor, Tensor]:
    """The total log-probability and the token of each beam's `keep` best extensions, both [A, W * keep]."""
    top, choices = logits.topk(keep)
    log_total = logits.sub_(top[:, :1]).exp_().sum(1, keepdim=True).log() + top[:, :1]  # in place: the logits are large
    return (totals.view(-1, 1) + top - log_total).view(len(totals), -1), choices.view(len(totals), -1)
