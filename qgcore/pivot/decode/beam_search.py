"""Beam search for all pivots of a batch of paragraphs at once, over shared keys and values.

Each step extends a pivot's beams by every token. Of the best `beams` extensions, those that end the question are
finished; the best `beams` that do not end it go on. A question scores log-probability / length ** length_penalty,
and a pivot is done once its best finished question beats its best live beam. One beam is greedy decoding.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from qgcore.pivot.decode.shortlist import Shortlist
from qgcore.pivot.model.attention import Grid, Memory, Past
from qgcore.pivot.model.network import Network
from qgcore.pivot.model.windows import EOS, PAD
from qgcore.pivot.settings import Decoding

# Dropping the pivots that are done makes the host wait for the device; nothing else in a step does.
STEPS_BETWEEN_DROPS = {"cpu": 1, "cuda": 6}


class Hypothesis(NamedTuple):
    tokens: list[int]  # less the end mark
    score: float
    finished: bool  # false if it was cut off at the length limit


def beam_search(
    network: Network, memory: Memory, shortlist: Shortlist, used: Tensor, decoding: Decoding, max_tokens: int
) -> list[Hypothesis]:
    """The best question of each pivot that `used` [N, K] marks, in that order."""
    pivots, beams, device = used.shape[1], decoding.beams, used.device
    places = used.flatten().nonzero().squeeze(1)
    best_scores = torch.full((len(places),), -math.inf, device=device)
    best_tokens = torch.full((len(places), max_tokens), EOS, device=device)
    past = Past(network.sizes, len(places), len(places) * beams * max_tokens, network.hardware)

    # A pivots are live, each with W beams. W is 1 at first, when all beams would be alike.
    live = parents = torch.arange(len(places), device=device)
    going = torch.ones_like(live, dtype=torch.bool)
    tokens = torch.full((len(live), 1, 1), PAD, device=device)  # [A, W, steps]
    totals = torch.zeros(len(live), 1, device=device)  # [A, W]
    for length in range(1, max_tokens + 1):
        if not len(live):
            break
        width, each = tokens.shape[1], torch.arange(len(live), device=device)
        rows = (places[:, None] * width + torch.arange(width, device=device)).flatten()
        grid = Grid((len(memory.roles), pivots, width), rows)
        logits = shortlist.logits(network.step(tokens[..., -1].flatten(), past.extend(parents), grid, memory), grid)
        candidates, columns = _extensions(logits, totals, beams + 1)  # a beam has one way to end, so one spare
        choices = shortlist.pieces[places[:, None] // pivots, columns]
        penalty = length**decoding.length_penalty

        top, where = candidates.topk(beams)
        ended, which = (top / penalty).masked_fill(choices.gather(1, where) != EOS, -math.inf).max(1)
        better = going & (ended > best_scores[live])
        best_scores[live] = ended.where(better, best_scores[live])
        question = tokens[each, where[each, which] // (beams + 1), 1:]
        best_tokens[live, : length - 1] = question.where(better[:, None], best_tokens[live, : length - 1])

        totals, where = candidates.masked_fill(choices == EOS, -math.inf).topk(beams)
        beam = where // (beams + 1)
        tokens = torch.cat([tokens[each[:, None], beam], choices.gather(1, where)[..., None]], dim=2)
        parents = each[:, None] * width + beam
        going &= totals[:, 0] / penalty > best_scores[live]
        if length % STEPS_BETWEEN_DROPS[device.type] == 0:
            live, places, tokens, totals, parents, going = (
                x[going] for x in (live, places, tokens, totals, parents, going)
            )
            paragraphs, renumbered = (places // pivots).unique(return_inverse=True)
            if 2 * len(paragraphs) <= len(memory.roles):  # attention runs over every paragraph that it is given
                memory, shortlist = memory.take(paragraphs), shortlist.take(paragraphs)
                places = renumbered * pivots + places % pivots

    finished = best_scores.isfinite()
    if (cut_off := ~finished[live]).any():
        best_tokens[live[cut_off]] = tokens[cut_off, 0, 1:]
        best_scores[live[cut_off]] = totals[cut_off, 0] / max_tokens**decoding.length_penalty
    return [
        Hypothesis(row[: row.index(EOS)] if done else row, score, done)
        for row, score, done in zip(best_tokens.tolist(), best_scores.tolist(), finished.tolist(), strict=True)
    ]


def _extensions(logits: Tensor, totals: Tensor, keep: int) -> tuple[Tensor, Tensor]:
    """The total log-probability and the column of each beam's `keep` best extensions, both [A, W * keep]."""
    top, columns = logits.log_softmax(-1).topk(keep)
    return (totals.view(-1, 1) + top).view(len(totals), -1), columns.view(len(totals), -1)
