"""The pretrained backbone: any T5 checkpoint, read into our network."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from qgcore.errors import InputError
from qgcore.pivot.backbones.tokenizer import read_tokenizer
from qgcore.pivot.model.backbone import Backbone
from qgcore.pivot.model.layers import TransformerConfig
from qgcore.storage import hub, text_files


def load_backbone(model: hub.ModelRef) -> Backbone:
    folder = hub.fetch(model)
    config = text_files.read_json(str(folder / "config.json"))
    if config.get("model_type") != "t5":
        raise InputError(
            f"{model.name}: is a {config.get('model_type')} model; give a T5, such as google/flan-t5-small"
        )
    if not (folder / "tokenizer.json").exists():
        raise InputError(f"{model.name}: has no tokenizer.json; save its tokenizer there with transformers")
    tokenizer = read_tokenizer(str(folder / "tokenizer.json"))
    sizes = _sizes(config)
    try:
        # The tables are not copied. In a mapping of their own, they keep none of the layers' pages resident.
        return Backbone(sizes, _tables(_mapped(folder)) | _layers(_mapped(folder), sizes), tokenizer)
    except (KeyError, SafetensorError) as error:
        raise InputError(f"{model.name}: its weights are damaged or incomplete ({error}); fetch it again") from error


def _sizes(config: dict[str, Any]) -> TransformerConfig:
    gated, _, activation = config.get("feed_forward_proj", "relu").rpartition("-")
    # The first T5s scale the decoder's output. Before transformers 5, only the tying of embeddings said so.
    scaled = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
    return TransformerConfig(
        vocabulary=config["vocab_size"],
        width=config["d_model"],
        heads=config["num_heads"],
        head_width=config["d_kv"],
        feed_forward=config["d_ff"],
        encoder_layers=config["num_layers"],
        decoder_layers=config.get("num_decoder_layers") or config["num_layers"],
        activation=activation,
        gated=bool(gated),
        position_buckets=config["relative_attention_num_buckets"],
        max_distance=config.get("relative_attention_max_distance", 128),
        epsilon=config["layer_norm_epsilon"],
        output_scale=config["d_model"] ** -0.5 if scaled else 1.0,
    )


def _mapped(folder: Path) -> dict[str, Tensor]:
    return {name: weight for path in folder.glob("*.safetensors") for name, weight in load_file(path).items()}


def _tables(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    embedding = stored["shared.weight"].float()
    return {"embedding": embedding, "output.weight": stored.get("lm_head.weight", embedding).float()}


def _layers(stored: dict[str, Tensor], sizes: TransformerConfig) -> dict[str, Tensor]:
    """Projections that share an input are fused into one matrix."""

    def fuse(prefix: str, *names: str) -> Tensor:
        return torch.cat([stored[f"{prefix}.{name}.weight"] for name in names]).float()

    weights = {}
    for stack, count in (("encoder", sizes.encoder_layers), ("decoder", sizes.decoder_layers)):
        weights[f"{stack}_norm.weight"] = fuse(stack, "final_layer_norm")
        weights[f"{stack}_bias.weight"] = fuse(f"{stack}.block.0.layer.0.SelfAttention", "relative_attention_bias")
        for index in range(count):
            block = f"{stack}.block.{index}.layer"
            last = f"{block}.{2 if stack == 'decoder' else 1}"
            layer = {
                "attention.norm": fuse(f"{block}.0", "layer_norm"),
                "attention.qkv": fuse(f"{block}.0.SelfAttention", "q", "k", "v"),
                "attention.out": fuse(f"{block}.0.SelfAttention", "o"),
                "feed_forward.norm": fuse(last, "layer_norm"),
                "feed_forward.expand": fuse(f"{last}.DenseReluDense", *(["wi_0", "wi_1"] if sizes.gated else ["wi"])),
                "feed_forward.out": fuse(f"{last}.DenseReluDense", "wo"),
            }
            if stack == "decoder":
                layer["cross.norm"] = fuse(f"{block}.1", "layer_norm")
                layer["cross.query"] = fuse(f"{block}.1.EncDecAttention", "q")
                layer["cross.key_value"] = fuse(f"{block}.1.EncDecAttention", "k", "v")
                layer["cross.out"] = fuse(f"{block}.1.EncDecAttention", "o")
            weights |= {f"{stack}.{index}.{name}.weight": weight for name, weight in layer.items()}
    return weights
