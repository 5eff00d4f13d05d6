import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.base.errors import InputError
from harness.ci import trailers


@given(st.text(min_size=1).filter(lambda text: text.isprintable() and text.strip()))
def test_a_filter_survives_the_commit_message_and_adds_nothing_to_it(text):
    scope = trailers.Scope(("lockfiles/py3.12/cpu.txt",), f"{text} [skip ci] Harness-Lock: x")
    message = "\n".join(["Try", "", *trailers.write(scope)])
    assert trailers.read(message) == scope
    assert "[skip ci]" not in message
    assert message.count("Harness-Lock:") == 1


@pytest.mark.parametrize(
    "value", ["fft", '"a\\nb"', '""', "[" * 5000, '"' + "k" * 600 + '"'], ids=len
)
def test_a_filter_that_the_bot_would_not_write_is_refused(value):
    with pytest.raises(InputError):
        trailers.read(f"Try\n\nHarness-Filter: {value}")
