"""Reading a backbone's vocabulary."""

from tokenizers import Tokenizer

from qgcore.errors import InputError, is_out_of_memory
from qgcore.storage import text_files


def read_tokenizer(url: str) -> Tokenizer:
    with text_files.open_text(url) as file:
        text = file.read()
    try:
        tokenizer = Tokenizer.from_str(text)
    except Exception as error:  # tokenizers raises no narrower class
        if is_out_of_memory(error):
            raise
        raise InputError(f"{url}: is damaged ({error}); copy it again") from error
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True  # a "</s>" in a paragraph is text
    return tokenizer
