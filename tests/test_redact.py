import base64
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from yaoki.redaction.redactor import Redactor
from yaoki.traces.events import ToolStart

# Made up, and put together here so that no scanner takes this file for a leak.
RANDOM = "q7Zr" * 10
KEY_BLOCK = "-----{} RSA PRIVATE KEY-----"
SHAPES = [
    *(
        f"using {prefix}{RANDOM} now"
        for prefix in ("sk-ant-", "ghp_", "AIza", "xoxb-", "hf_", "glpat-")
    ),
    f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
    f"{KEY_BLOCK.format('BEGIN')}\n{RANDOM}\n{KEY_BLOCK.format('END')}",
    f"{KEY_BLOCK.format('BEGIN')}\n{RANDOM}\n{RANDOM}",
    "postgres://app:q7Zr@db/main",
    "postgres://app:p@q7Zr@db/main",
    "amqp://app:a/q7Zr@db",
    f"https://{RANDOM}@example.test/repo.git",
    "https://example.test/a?page=2&access_token=q7Zr&x=1",
    "https://example.test/a?X-Amz-Signature=q7Zr",
    "https://hooks.slack.com/services/T0/B0/q7Zr",
    "pover://q7Zr@q7Zr",
    "tgram://123:q7Zr/456",
    "curl -H 'Authorization: Bearer q7Zr' -u me:q7Zr example.test",
    "Authorization: Basic q7Zr==",
    "Cookie: theme=dark; session=q7Zr",
    "X-Api-Key: q7Zrq7Zr",
    "export DB_PASSWORD='q7Zr q7Zr'",
    "AWS_SECRET_ACCESS_KEY=q7Zr/+q7Zr",
    '{"client_secret": "q7Zrq7Zr"}',
    '{\\"api_key\\": \\"q7Zrq7Zr\\"}',
    "password: q7Zr",
    "login --password q7Zr --token=q7Zr",
    "mysql -u root -pq7Zr",
    "パスワード：q7Zr",
]
ORDINARY = [
    "commit 9c217ef04ab31c217ef04ab31c217ef04ab31c21",
    "max_tokens=4096 input_tokens: 123456",
    "SyntaxError: unexpected token: else",
    "KeyError: 'price'",
    "token = read_token(path)",
    "def login(password: str, token=None):",
    "export API_KEY=$API_KEY",
    "ssh://git@example.test/repo.git https://example.test:8080/a?page=2",
    "pip install scikit-learn task-runner-with-a-long-name",
    "Authorization: required",
    "PWD=/home/me/site",
]


@pytest.mark.parametrize("text", SHAPES)
def test_the_usual_shapes_are_masked_once(text):
    masked = Redactor({}).text(text)
    assert "q7Zr" not in masked
    assert Redactor({}).text(masked) == masked


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_output_stays_as_it_is(text):
    assert Redactor({}).text(text) == text


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("DEPLOY_TOKEN", "plum orchard", "plum orchard"),
        ("db_pass", "tulip", "tulip"),
        ("API_KEY", "$tulip9", "$tulip9"),
        ("SIGNING_SECRET", "/q7Zr+q7Zr/q7Zr", "/q7Zr+q7Zr/q7Zr"),
        ("ACME", RANDOM, RANDOM),
        ("DATABASE_URL", "postgres://app:tu%40lip@db/main", "tu@lip"),
        ("SSH_KEY", "first line of it\nsecond line of it", "second line of it"),
    ],
)
def test_a_variable_is_secret_by_its_name_or_its_shape(name, value, secret):
    assert Redactor({name: value}).text(f"got {secret}.") == "got [secret]."


def test_settings_paths_and_common_words_are_not_secret():
    env = {
        "PATH": "/usr/bin:/bin",
        "HOME": "/home/me",
        "SSH_AUTH_SOCK": "/run/agent",
        "GOOGLE_APPLICATION_CREDENTIALS": "/etc/key.json",
        "MAX_TOKENS": "128000",
        "USE_AUTH": "true",
        "DB_PASSWORD": "test",
        "API_KEY": "",
        "MODEL": "gemini-3.5-flash-lite",
    }
    text = " ".join(env.values())
    assert Redactor(env).text(text) == text


def test_a_secret_is_masked_when_escaped_or_encoded():
    secret = 'tu"lip/庭 77'
    forms = [quote(secret, safe=""), json.dumps(secret), base64.b64encode(secret.encode()).decode()]
    masked = [Redactor({}, secrets=[secret]).text(form).strip('"=') for form in forms]
    assert masked == ["[secret]"] * 3


def test_every_string_of_an_event_is_redacted_and_the_original_is_kept():
    args = {"a": [{"tulip": "a tulip"}, 3], "password": "rose", "argv": ["--token", "iris", "go"]}
    event = ToolStart(t=1, id="c1", tool="tulip", args=args)
    masked = {
        "a": [{"[secret]": "a [secret]"}, 3],
        "password": "[secret]",
        "argv": ["--token", "[secret]", "go"],
    }
    redacted = Redactor({}, secrets=["tulip"]).event(event)
    assert redacted == ToolStart(t=1, id="c1", tool="[secret]", args=masked)
    assert event.args == args


@given(
    st.text(),
    st.text("abcXYZ019-_/+", min_size=12).filter(lambda text: text.strip("-/+")),
    st.text(),
)
def test_a_known_secret_never_survives(before, secret, after):
    assert secret not in Redactor({}, secrets=[secret]).text(before + secret + after)
