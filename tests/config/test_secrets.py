"""No written form of a config holds a secret, and each loads to the same thing once the secret is there."""

import pytest

from neko_cfg import check, instantiate, load_config, show, to_dict
from neko_cfg.config.secrets import is_secret_name, redact

SECRET = "hunter2-sEcr3t"


@pytest.fixture
def token(monkeypatch):
    monkeypatch.setenv("HUB_TOKEN", SECRET)


def written(work, config, format="py"):
    text = show(config, format=format)
    assert "hunter2" not in text
    return work.write(f"written.{format}", text)


def test_only_a_names_last_word_makes_a_secret():
    secret = ["HF_TOKEN", "token", "db-password", "apiKey", "AWS_SECRET_ACCESS_KEY", "client_secret", "GIT_CREDENTIAL"]
    ordinary = [
        "pad_token",
        "eosToken",
        "decoder_start_token",
        "tokenizer",
        "max_tokens",
        "subtoken",
        "key",
        "token_id",
        "",
    ]
    assert [name for name in secret + ordinary if is_secret_name(name)] == secret


@pytest.mark.parametrize("format", ["py", "yaml", "json"])
@pytest.mark.parametrize(
    "value, expected",
    [
        ("os.environ['HUB_TOKEN']", "%s"),
        ("f\"https://me:{os.getenv('HUB_TOKEN')}@host/${{n}}\"", "https://me:%s@host/1"),
        ("'a\\\\' + os.environ['HUB_TOKEN'] + '$' + os.environ['HUB_TOKEN']", "a\\%s$%s"),
        ("os.environ.get('HUB_TOKEN')", "%s"),
        ("words if words else 0", ["%s"]),
    ],
)
def test_one_from_the_environment_is_read_from_there_again(work, token, monkeypatch, format, value, expected):
    config = work.load(f"words = os.environ['HUB_TOKEN'].split()\nreturn dict(n=1, x={value})")
    file = written(work, config, format)
    monkeypatch.setenv("HUB_TOKEN", "another-one")
    assert repr(instantiate(load_config(file))["x"]) == repr(expected).replace("%s", "another-one")


@pytest.mark.parametrize(
    "above",
    [
        "KEY = os.environ['HUB_TOKEN']\ndef get():\n    return KEY",
        "def get(key=os.environ['HUB_TOKEN']):\n    return key",
        "KEYS = {os.environ['HUB_TOKEN']: 1}\ndef get():\n    return min(KEYS)",
        "KEY = os.environ['HUB_TOKEN'].encode()\ndef get():\n    return KEY.decode()",
        "import pathlib\nKEY = pathlib.Path('a', os.environ['HUB_TOKEN'])\ndef get():\n    return KEY.name",
        f"def get():\n    return f'{{1}}{SECRET}'[1:]",
        "import toys\nKEY = os.environ['HUB_TOKEN']\ntoys.Box.key = KEY\ndef get():\n    return Box.key",
    ],
)
def test_carried_python_reads_it_from_the_environment(work, token, monkeypatch, above):
    file = written(work, work.load("x=get()", above))
    monkeypatch.setenv("HUB_TOKEN", "another-one")
    assert instantiate(load_config(file)) == {"x": "another-one"}


@pytest.mark.parametrize("format", ["py", "yaml", "json"])
@pytest.mark.parametrize("override", [f"hub.token={SECRET}", f"hub.token='{SECRET}'", f"hub={{'token': '{SECRET}'}}"])
def test_one_from_an_override_is_asked_for_when_building_needs_it(work, format, override):
    body = "hub=dict(token='none'), url='', client=Box('${hub.token}'), other=five()"
    file = written(work, work.load(body, overrides=[override, f"url=me:{SECRET}@host"]), format)
    config = load_config(file)
    assert (check(file), instantiate(config.other)) == ([], 5)
    assert to_dict(config)["hub"] == {"token": "${secret:hub.token}"}
    work.refusal(lambda: instantiate(config.client), "hub.token=VALUE")
    built = instantiate(load_config(file, ["hub.token=another-one"]))
    assert (built["client"].items, built["url"]) == (("another-one",), "me:another-one@host")


def test_one_that_the_config_took_out_of_the_environment_is_still_known(work, token):
    assert "${oc.env:HUB_TOKEN}" in written(work, work.load("x=KEY", "KEY = os.environ.pop('HUB_TOKEN')")).read_text()


@pytest.mark.parametrize("call", ["environ.get('A', 'b')", "environ.copy().get('A')"])
def test_the_methods_of_the_environment_can_be_written(work, monkeypatch, call):
    file = written(work, work.load(f"x=os.{call}"))
    monkeypatch.setenv("A", "later")
    assert instantiate(load_config(file)) == {"x": "later"}


def test_ordinary_settings_stay(work):
    overrides = ["pad_token=end-of-text", "token=short", "max_token=100000000", "password=12345678"]
    config = work.load("pad_token='', token='', max_token=1, password='???'", overrides=overrides)
    stored = to_dict(load_config(written(work, config)))
    assert stored == dict(pad_token="end-of-text", token="short", max_token=10**8, password="${secret:password}")


@pytest.mark.parametrize("format", ["py", "yaml"])
def test_an_altered_secret_is_refused(work, monkeypatch, format):
    monkeypatch.setenv("DB_PASSWORD", "hunter2 p@ss")
    config = work.load("x='db://' + quote(os.environ['DB_PASSWORD'])", "from urllib.parse import quote")
    assert "hunter2" not in str(work.refusal(lambda: show(config, format=format), "altered"))


def test_redact(token):
    config = load_config({"password": ""}, ['password=it"s\\mine'])
    assert redact(f"a {SECRET} b") == "a ${oc.env:HUB_TOKEN} b"
    assert redact('it"s\\mine, "it\\"s\\\\mine"', config) == '${secret:password}, "${secret:password}"'
    assert redact(f"run-{SECRET}-abcdefgh", overrides=["+api_key=abcdefgh"], mask="x") == "run-x-x"


@pytest.mark.parametrize(
    "value",
    [*(f"base64.b64encode(b'{user}:' + KEY).decode()" for user in ("a", "me", "you")), "KEY.hex()", "KEY.upper()"],
)
def test_an_encoded_one_is_not_written(work, token, value):
    config = work.load("header=HEADER", f"import base64\nKEY = os.environb[b'HUB_TOKEN']\nHEADER = {value}")
    work.refusal(lambda: show(config, format="py"), "altered form")


@pytest.mark.parametrize(
    "override",
    ['hub={"token": "%s", "n": null}', "hub={token: %s}", "+api_key=['%s']", "+password=@%s", "+db.password=%s"],
)
def test_one_is_found_however_an_override_spells_it(work, override):
    config = work.load("hub=dict(token='none')", overrides=[override % SECRET])
    assert SECRET in repr(to_dict(config))
    assert "hunter2" not in show(config) + show(config, format="py") + repr(config)


@pytest.mark.parametrize(
    "name", ["pasword", "db.passwrod", "HUB_TOKNE", "secrett", "apikey", "PGPASSWORD", "secret_key"]
)
def test_a_slip_in_the_name_does_not_give_one_away(work, name):
    written(work, work.load("x=1", overrides=[f"+{name}={SECRET}"]))


def test_the_error_for_an_unknown_key_near_a_secrets_leaves_out_the_value(work):
    error = work.refusal(lambda: work.load("password=''", overrides=[f"pazzword={SECRET}"]), "'password'", "pazzword=")
    assert "hunter2" not in str(error)


@pytest.mark.parametrize("text", ["hunter2${x", "hunter2${absent}x", "hunter2$<x", "${hunter2"])
def test_one_that_looks_like_a_reference_is_refused_unseen_and_taken_with_a_backslash(work, text):
    error = work.refusal(lambda: work.load("password=''", overrides=[f"password={text}"]), "backslash")
    assert "hunter2" not in str(error)
    config = work.load("password=''", overrides=["password=" + text.replace("$", "\\$")])
    assert (config.password, redact(f"sent {text}", config)) == (text, "sent ${secret:password}")
    written(work, config)


def test_a_reference_at_a_secrets_key_still_resolves(work, token):
    config = work.load("n=1, token='', secret=''", overrides=["token=${oc.env:HUB_TOKEN}", "secret=hunter2-${n}"])
    assert (config.token, config.secret) == (SECRET, "hunter2-1")
    assert load_config(written(work, config)).token == SECRET


@pytest.mark.parametrize("text", ["hunter2${x", "hunter2${n}"])
def test_one_from_the_environment_is_never_read_as_a_reference(work, monkeypatch, text):
    monkeypatch.setenv("DB_PASSWORD", text)
    config = work.load("key = os.environ['DB_PASSWORD']\nreturn dict(n=1, url=f'${{n}}:{key}', size=len(key) + 0)")
    for loaded in (config, load_config(written(work, config))):
        assert instantiate(loaded) == dict(n=1, url=f"1:{text}", size=len(text))


def test_a_command_prints_none_in_an_error(work):
    work.write("c.yaml", "password: ''\nx: {_target_: '${password}'}")
    assert "hunter2" not in work.neko("check", "c.yaml", f"password={SECRET}", status=2)
