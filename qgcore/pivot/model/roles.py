"""Each token's role towards a pivot: the index into the table D that gives Z (Eq. 4).

The paper has two roles, in and out of the pivot. A T5 decoder sees no positions in the paragraph, so it cannot tell
which tokens lie next to the pivot; the further roles give it the signed distance within the pivot's sentence.
"""

import torch
from torch import Tensor

OUTSIDE, INSIDE = 0, 1


def role_count(edges: tuple[int, ...]) -> int:
    return 2 + 2 * (len(edges) + 1)


def assign_roles(spans: Tensor, sentences: Tensor, edges: tuple[int, ...]) -> Tensor:
    """[N, K, T], from spans [N, K, 2] and each token's sentence [N, T]."""
    first, last = spans[..., :1], spans[..., 1:]
    at = torch.arange(sentences.shape[1], device=spans.device)
    distance = torch.maximum(first - at, at - last)
    bucket = torch.bucketize(distance, torch.tensor(edges).to(spans.device, non_blocking=True))
    near = 2 + bucket + (at > last) * (len(edges) + 1)
    own = sentences[:, None, :].expand(-1, spans.shape[1], -1)
    in_sentence = (own >= own.gather(2, first)) & (own <= own.gather(2, last))
    return torch.where(distance <= 0, INSIDE, torch.where(in_sentence, near, OUTSIDE))
