"""transformers' BERT-style models: loading one safely, and making it faster."""

from typing import Any, NamedTuple

from safetensors import SafetensorError
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoTokenizer

from qgcore.errors import InputError, PivotQAError, is_out_of_memory
from qgcore.runtime.devices import Hardware
from qgcore.runtime.fast_encoder import use_fast_layers
from qgcore.runtime.packed_training import use_packed_rows
from qgcore.storage import hub

# Their attention is a plain softmax of dot products. Others, such as DeBERTa, keep their own.
_PLAIN_MODELS = ("bert", "distilbert", "electra", "roberta", "xlm-roberta")


class Encoder(NamedTuple):
    network: Any
    saved_tokenizer: Any
    tokenizer: Tokenizer  # one that neither truncates nor pads
    untrained: bool  # whether its head is new


def load_encoder(source: hub.ModelRef, kind: Any, role: str, depth: float = 1.0) -> Encoder:
    """`kind` is the Auto class with the head that the `role` needs, and `depth` the share of its layers to load."""
    folder = hub.fetch(source)
    try:
        saved = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if depth < 1:
            config.num_hidden_layers = round(depth * config.num_hidden_layers)
        options = {"use_safetensors": True, "trust_remote_code": False, "dtype": "float32"}
        network, loading = kind.from_pretrained(folder, config=config, output_loading_info=True, **options)
    except (OSError, ValueError, SafetensorError) as error:
        _raise_other_faults(error)
        cause = str(error).partition("\n")[0]
        raise InputError(f"{source.name}: does not load as a {role} ({cause}); give a BERT-style model") from error
    if network.config.is_encoder_decoder or saved.cls_token is None:
        raise InputError(f"{source.name}: is a {network.config.model_type} model; give a BERT-style one")
    tokenizer = Tokenizer.from_str(saved.backend_tokenizer.to_str())
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True  # a "[SEP]" in a text is text
    return Encoder(network, saved, tokenizer, bool(loading["missing_keys"]))


def _raise_other_faults(error: BaseException | None) -> None:
    """transformers wraps whatever goes wrong, also what is not the model's fault."""
    while error:
        if is_out_of_memory(error) or isinstance(error, PivotQAError):
            raise error
        error = error.__cause__ or error.__context__


def tune_for_inference(network: Any, hardware: Hardware) -> None:
    if network.config.model_type in _PLAIN_MODELS:
        use_fast_layers(network, hardware)
    network.to(hardware.device, hardware.dtype).eval()


def tune_for_training(network: Any, hardware: Hardware) -> None:
    if network.config.model_type in _PLAIN_MODELS and hardware.device.type == "cpu":
        use_packed_rows(network, hardware)
    network.to(hardware.device).train()
