from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from yaoki.traces.api_errors import api_error

NOON = datetime(2026, 5, 3, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("message", "status", "kind"),
    [
        ("API key not valid.", 400, "auth"),
        ("OAuth token has expired. Please run /login", None, "auth"),
        ("Your credit balance is too low", 400, "billing"),
        ("insufficient_quota", 429, "billing"),
        ("Quota exceeded; check your plan and billing details. Retry in 20s", 429, "rate_limit"),
        ("Quota exceeded for GenerateRequestsPerDay", 429, "quota"),
        ("You've hit your usage limit.", None, "quota"),
        ("exceeded retry limit, last status: 429", None, "rate_limit"),
        ("prompt is too long: 250401 tokens", 400, "context"),
        ("The input token count (1100000) exceeds the maximum", 400, "context"),
        ("", 529, "overloaded"),
        ("Reconnecting... 1/5 (error sending request)", None, "overloaded"),
        ("Reconnecting... 1/5 (something new)", None, "other"),
        ("Sandbox required but unavailable", None, "other"),
        ("No such file; request 4013 of 500", 404, "other"),
        ("models/gemini-9 is not found for API version v1beta", 404, "no_model"),
        ("The model `gpt-9` does not exist or you do not have access to it.", 404, "no_model"),
        ('{"type":"not_found_error","message":"model: claude-9"}', 404, "no_model"),
        ("agent executor error: stream reading error: unexpected EOF", None, "overloaded"),
        ("iterateResponseStream: unexpected end of JSON input", None, "overloaded"),
        ('Post "http://127.0.0.1/v1beta": EOF', None, "overloaded"),
    ],
)
def test_an_error_is_sorted_by_its_words_and_then_its_status(message, status, kind):
    assert api_error(message, status).kind == kind


@pytest.mark.parametrize(
    ("message", "seconds"),
    [
        ("Please retry in 34.5s.", 34.5),
        ('"retryDelay": "12s"', 12),
        ("try again in 250ms", 0.25),
        ("Your quota will reset after 1h2m3s.", 3723),
        ("Try again in 2 days 1 hour and 5 minutes", 176_700),
        ("Retry-After: 120", 120),
        ("limit reached · resets 10pm (Asia/Tokyo)", 3600),
        ("resets 11:30am (UTC)", 84_600),
        ("resets 11:59am (UTC)", 0),
        ("try again at May 4th, 2026 1:00 PM (UTC)", 90_000),
        ("You will regain access on 2026-05-04 at 00:00 UTC.", 43_200),
        ("resets 99:99", None),
        ("Try again later.", None),
    ],
)
def test_the_wait_that_a_message_names_is_read(message, seconds):
    assert api_error(message, now=NOON).retry_in_s == seconds


WORDS = ["resets ", "retry in ", "at ", "May 9", "9", ":", "pm", " (", "Asia/", "..", ")", "h", " "]


@given(st.lists(st.sampled_from(WORDS)).map("".join))
def test_a_wait_is_never_negative(message):
    assert (api_error(message, now=NOON).retry_in_s or 0) >= 0
