from harness.base.redact import Redactor


def test_every_private_part_of_an_index_address_is_masked_wherever_it_shows():
    redact = Redactor(
        {"UV_INDEX": "a=https://ci:p%40ssword@host.test/T0KEN-abc/simple?key=qu3ry-key"}
    )
    for text in ("p@ssword", "p%40ssword", "T0KEN-abc", "qu3ry-key"):
        assert redact(f"got {text}.") == "got ***."
    assert redact("https://host.test/T0KEN-abc/files/a.whl") == "https://host.test/***/files/a.whl"


def test_a_login_in_any_url_is_masked():
    assert Redactor({})("at https://me:pw@host.test/x") == "at https://***@host.test/x"


def test_ordinary_words_stay():
    redact = Redactor(
        {
            "UV_INDEX": "https://host.test/nightly/simple",
            "TOKENIZERS_PARALLELISM": "disabled",
            "USE_TOKEN": "true",
        }
    )
    text = "a simple nightly build, disabled: true, ssh://git@host.test/repo"
    assert redact(text) == text
