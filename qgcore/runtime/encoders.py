"""Loading one of transformers' BERT-style models safely, and making it faster."""

from typing import Any, NamedTuple

from safetensors import SafetensorError
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoModelForQuestionAnswering, AutoTokenizer

from qgcore.errors import InputError, PivotQAError, is_out_of_memory
from qgcore.runtime.devices import Hardware
from qgcore.runtime.fast_encoder import use_inference_layers, use_packed_training
from qgcore.storage import hub

# Their attention is a plain softmax of dot products. Others, such as DeBERTa, keep transformers' layers.
_PLAIN_MODELS = ("bert", "distilbert", "electra", "roberta", "xlm-roberta")


class Encoder(NamedTuple):
    """A loaded BERT-style model with its tokenizers."""

    network: Any
    saved_tokenizer: Any  # transformers' tokenizer, as it was saved
    tokenizer: Tokenizer  # a copy that neither truncates nor pads
    untrained: bool  # whether its head is new


def load_encoder(source: hub.ModelRef, kind: Any, role: str, depth: float = 1.0) -> Encoder:
    """Load a model in float32, from safetensors only and without running any of its code.

    Args:
        source: The model.
        kind: The Auto class of transformers that adds the head.
        role: What the model is for, such as "reader". It is named in messages.
        depth: The share of the model's layers to load.
    """
    folder = hub.fetch(source)
    try:
        saved_tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if depth < 1:
            config.num_hidden_layers = round(depth * config.num_hidden_layers)
        if kind is AutoModelForQuestionAnswering:
            config.num_labels = 2  # the label count of a saved classification head would size the span head
        options = {"use_safetensors": True, "trust_remote_code": False, "dtype": "float32"}
        network, loading_info = kind.from_pretrained(folder, config=config, output_loading_info=True, **options)
    except (OSError, ValueError, SafetensorError) as error:
        _reraise_unrelated_cause(error)
        cause = str(error).partition("\n")[0]
        raise InputError(f"{source.name}: does not load as a {role} ({cause}); give a BERT-style model") from error
    if network.config.is_encoder_decoder or saved_tokenizer.cls_token is None:
        raise InputError(f"{source.name}: is a {network.config.model_type} model; give a BERT-style one")
    tokenizer = Tokenizer.from_str(saved_tokenizer.backend_tokenizer.to_str())
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True  # a "[SEP]" in a text is text
    return Encoder(network, saved_tokenizer, tokenizer, untrained=bool(loading_info["missing_keys"]))


def _reraise_unrelated_cause(error: BaseException | None) -> None:
    """Raise a cause that is not the model's fault, such as a lack of memory. transformers wraps those too."""
    while error:
        if is_out_of_memory(error) or isinstance(error, PivotQAError):
            raise error
        error = error.__cause__ or error.__context__


def tune_for_inference(network: Any, hardware: Hardware) -> None:
    """Move a model to the hardware, with faster layers where its type allows. It can no longer be trained."""
    if network.config.model_type in _PLAIN_MODELS:
        use_inference_layers(network, hardware)
    network.to(hardware.device, hardware.dtype).eval()


def tune_for_training(network: Any, hardware: Hardware) -> None:
    """Move a model to the hardware in float32. On a CPU, it then spends no work on padding where its type allows."""
    if network.config.model_type in _PLAIN_MODELS and hardware.device.type == "cpu":
        use_packed_training(network, hardware)
    network.to(hardware.device).train()
