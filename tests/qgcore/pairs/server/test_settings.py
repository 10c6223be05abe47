import pytest

from qgcore.errors import InputError
from qgcore.pairs.server.settings import KEY_VARIABLE, checked_url, parse_options
from qgcore.pairs.settings import GenerateSettings

SERVER = {"writer_url": "http://127.0.0.1/v1", "model": "large"}


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--writer-url", "http://me:hush@127.0.0.1/v1"),
        ("--writer-url", "http://hush@127.0.0.1/v1"),
        ("--writer-url", "http://me:hush/x@127.0.0.1/v1"),
        ("--writer-url", "http://127.0.0.1/v1?api_key=hush"),
        ("--writer-url", "http://127.0.0.1/v1#hush"),
        ("--writer-url", "http://127.0.0.1/sk-hush/v1"),
        ("--writer-url", "http://127.0.0.1/hush0123456789abcdef/v1"),
        ("--writer-url", "http://127.0.0.1/my-own-hush/v1"),
        ("--writer-url", "http://127.0.0.1/v1 hush"),
        ("--writer-url", "hush"),
        ("--writer-option", "api_key=hush"),
        ("--writer-option", 'extra_headers={"Authorization": "Bearer hush"}'),
        ("--writer-option", "user=my-own-hush"),
        ("--writer-option", "hush"),
        ("--writer-key-secret", "hush"),
    ],
)
def test_a_setting_that_may_hold_a_key_is_refused_unseen(cli, flag, value, monkeypatch, tmp_path):
    monkeypatch.setenv(KEY_VARIABLE, "my-own-hush")
    flags = {"--writer-url": SERVER["writer_url"], "--model": "large", "--output": tmp_path, flag: value}
    run = cli("generate", "in.txt", *(word for pair in flags.items() for word in pair), "--verbose")
    assert (run.status, flag[2:].replace("-", "_") in run.error, "hush" in run.log) == (2, True, False)


@pytest.mark.parametrize("path", ["", "/", "/v1/", "/v1/chat/completions"])
def test_the_url_may_be_typed_as_servers_print_it(path):
    assert checked_url(f"http://127.0.0.1:8000{path}") == "http://127.0.0.1:8000/v1"


def test_an_accounts_id_is_no_key():
    url = f"http://127.0.0.1/client/v4/accounts/{'0123456789abcdef' * 2}/ai/v1"
    assert checked_url(url) == url


def test_an_options_value_is_json_or_else_text():
    options = ["top_p=0.9", "effort = low", 'kwargs={"think": false}', "seed=null", "store=False", "stop=a=b"]
    expected = {"top_p": 0.9, "effort": "low", "kwargs": {"think": False}, "seed": None, "store": False, "stop": "a=b"}
    assert parse_options(options) == expected


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"writer_url": SERVER["writer_url"]}, "needs a model"),
        ({"token_budget": 5}, "token_budget applies to your own model"),
        ({"prompt": "prompt.txt"}, "prompt applies to your own model"),
        (SERVER | {"writer_option": ["stream=true"]}, "cannot set stream"),
        (SERVER | {"writer_option": ["a=1", "a=2"]}, "sets a twice"),
        (SERVER | {"writer_option": ["a={b: 1}"]}, "not valid JSON"),
        (SERVER | {"writer_option": ["temperature=1"], "temperature": 0.5}, "leave out temperature"),
        (SERVER | {"answers_by": "server", "tagger": "any"}, "leave out tagger"),
        (SERVER | {"answers_by": "server", "given_answers": True}, "leave out answers_by"),
    ],
)
def test_a_setting_that_would_have_no_effect_is_refused(settings, fault):
    with pytest.raises(InputError, match=fault):
        GenerateSettings(**settings)
