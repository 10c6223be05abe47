"""Loading a BERT-style model safely: from safetensors only, and without running any of its code."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from safetensors import SafetensorError
from safetensors.torch import load_file
from tokenizers import Tokenizer

from qgcore.errors import InputError, PivotQAError, is_out_of_memory
from qgcore.runtime.devices import Hardware
from qgcore.runtime.inference_encoder import Adapter, InferenceEncoder, read_config, with_berts_names
from qgcore.storage import hub, text_files


class Task(NamedTuple):
    """What a model is loaded for."""

    role: str  # as messages name it
    auto_class: str  # the class of transformers that adds the head
    head: str | None  # the name of the head's module


READING = Task("reader", "AutoModelForQuestionAnswering", "qa_outputs")
TAGGING = Task("tagger", "AutoModelForTokenClassification", "classifier")
EMBEDDING = Task("text encoder", "AutoModel", None)


class Encoder(NamedTuple):
    """A loaded BERT-style model with its tokenizer."""

    network: Any  # an `InferenceEncoder`, or one of transformers' models
    tokenizer: Tokenizer  # it neither truncates nor pads
    untrained: bool  # whether its head is new
    saved_tokenizer: Any = None  # transformers' tokenizer as it was saved, if transformers loaded the model


def load_encoder(source: hub.ModelRef, task: Task, depth: float = 1.0) -> Encoder:
    """Load a model through transformers, in float32, so that it can be trained. `depth` is the share of its layers."""
    import transformers

    folder = hub.fetch(source)
    with _refusing_damage(source, task):
        tokenizer = _load_saved_tokenizer(source)
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if depth < 1:
            config.num_hidden_layers = round(depth * config.num_hidden_layers)
        if task is READING:
            config.num_labels = 2  # the label count of a saved classification head would size the span head
        options = {"use_safetensors": True, "trust_remote_code": False, "dtype": "float32"}
        auto_class = getattr(transformers, task.auto_class)
        network, loading_info = auto_class.from_pretrained(folder, config=config, output_loading_info=True, **options)
    if network.config.is_encoder_decoder or tokenizer.cls_token is None:
        raise InputError(f"{source.name}: is a {network.config.model_type} model; give a BERT-style one")
    untrained = bool(loading_info["missing_keys"])
    return Encoder(network, _plain(tokenizer.backend_tokenizer.to_str()), untrained, tokenizer)


def load_for_inference(
    source: hub.ModelRef, task: Task, hardware: Hardware, depth: float = 1.0, adapter: Adapter | None = None
) -> Encoder:
    """Load a model onto the hardware. A plain and complete one becomes an `InferenceEncoder`, and takes an adapter."""
    folder = hub.fetch(source)
    config = read_config(text_files.read_json(str(folder / "config.json")))
    if config:
        config.num_hidden_layers = round(depth * config.num_hidden_layers)
        with _refusing_damage(source, task):
            weights = _memory_map(folder, config.model_type)
            if task.head is None or f"{task.head}.weight" in weights:
                network = InferenceEncoder(config, weights, task.head, hardware, adapter)
                return Encoder(network, _load_tokenizer(source, folder), untrained=False)
    if adapter:
        raise InputError(f"{source.name}: is not the {task.role} that its adapter was trained on; fetch it again")
    encoder = load_encoder(source, task, depth)
    encoder.network.to(hardware.device, hardware.dtype).eval()
    return encoder


def _load_saved_tokenizer(source: hub.ModelRef) -> Any:
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(hub.fetch(source), trust_remote_code=False)


def _memory_map(folder: Path, model_type: str) -> dict[str, Any]:
    """Map a model's tensors. The layers' get a mapping of their own, whose pages are freed once they are converted."""

    def mapped() -> dict[str, Any]:
        paths = folder.glob("model*.safetensors")
        stored = {name: tensor for path in paths for name, tensor in load_file(path).items()}
        return with_berts_names(stored, model_type)

    return mapped() | {name: tensor for name, tensor in mapped().items() if ".dense." in name or ".self." in name}


def _load_tokenizer(source: hub.ModelRef, folder: Path) -> Tokenizer:
    """Load a model's tokenizer. transformers rebuilds it from its settings, which an older tokenizer.json may defy."""
    file = folder / "tokenizer.json"
    settings = folder / "tokenizer_config.json"
    is_current = settings.exists() and "backend" in text_files.read_json(str(settings))  # saved by transformers 5
    if file.exists() and (is_current or source.revision in hub.DEFAULT_REVISIONS.values()):
        return read_tokenizer(str(file))
    return _plain(_load_saved_tokenizer(source).backend_tokenizer.to_str())


def read_tokenizer(url: str) -> Tokenizer:
    """Read a tokenizer.json as a tokenizer that neither truncates nor pads."""
    with text_files.open_text(url) as file:
        text = file.read()
    try:
        return _plain(text)
    except Exception as error:  # tokenizers raises no narrower class
        if is_out_of_memory(error):
            raise
        raise InputError(f"{url}: is damaged ({error}); copy it again") from error


def _plain(tokenizer_json: str) -> Tokenizer:
    tokenizer = Tokenizer.from_str(tokenizer_json)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True  # a "[SEP]" or "</s>" in a text is text
    return tokenizer


@contextmanager
def _refusing_damage(source: hub.ModelRef, task: Task) -> Iterator[None]:
    """Turn a failure to load into an InputError, unless its cause is not the model's fault, as a lack of memory is."""
    try:
        yield
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        cause: BaseException | None = error
        while cause:  # transformers wraps those too
            if is_out_of_memory(cause) or isinstance(cause, PivotQAError):
                raise cause from None
            cause = cause.__cause__ or cause.__context__
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        remedy = "give a BERT-style model"
        raise InputError(f"{source.name}: does not load as a {task.role} ({reason}); {remedy}") from error
