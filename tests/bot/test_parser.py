import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.bot.parser import (
    AllowWorkflows,
    Approve,
    Bisect,
    Delegate,
    Mistake,
    Plain,
    Priority,
    Single,
    Try,
    Why,
    parse_comment,
)
from harness.ci.matrix import Selection


def parse(body):
    return parse_comment(body, "bors")


@pytest.mark.parametrize(
    ("body", "commands"),
    [
        ("bors try", [Try()]),
        ("Bors: TRY", [Try()]),
        ("@bors\xa0r+", [Approve()]),
        ("Looks good.\r\nbors r+\r\nThanks!", [Approve()]),
        ("bors merge", [Approve()]),
        ("bors r+ ABC1234 p=-3 single", [Approve((), "abc1234"), Priority(-3), Single()]),
        ("bors r=@ada,b.c", [Approve(("ada", "b.c"))]),
        ("bors single off\n\nbors r-", [Single(False), Plain.UNAPPROVE]),
        ("bors try-", [Plain.CANCEL_TRY]),
        ("bors try cancel", [Plain.CANCEL_TRY]),
        ("bors d+", [Delegate()]),
        ("bors workflows+ abc1234", [AllowWorkflows("abc1234")]),
        ("bors try workflows+", [AllowWorkflows(), Try()]),
        ("bors r+ abc1234 workflows+", [AllowWorkflows("abc1234"), Approve((), "abc1234")]),
        ("bors delegate=a,b", [Delegate(("a", "b"))]),
        ("bors try suite=gpu python=3.10,3.12", [Try(Selection(("gpu",), ("3.10", "3.12")))]),
        ('bors try filter="fft and not __a__"', [Try(Selection(filter="fft and not __a__"))]),
        ("bors try -k “x[1] or y” abc1234", [Try(Selection(filter="x[1] or y"), "abc1234")]),
        ("bors bisect cuda=13", [Bisect(Selection(cuda=("13",)))]),
        ("bors why suite=cpu abc1234", [Why(Selection(("cpu",)), "abc1234")]),
        ("> bors r-\n\nbors retry", [Plain.RETRY]),
        ("```\nbors r-\n```\nbors ping", [Plain.PING]),
        (">>>\nbors r-\n>>>\nbors help", [Plain.HELP]),
    ],
)
def test_a_comment_gives_its_commands(body, commands):
    assert parse(body) == commands


@pytest.mark.parametrize(
    "body",
    [
        "Please say bors r+ when you are done",
        "borsch r+",
        "borsr+",
        "bors",
        "bors is down again",
        "bors trying this later",
        "> bors r+",
        "> You wrote:\nbors r+",
        ">>>\nfirst\n\nbors r+\n>>>",
        "`bors r+`",
        "`\nbors r+\n`",
        "`a` bors r+",
        "```\nbors r+\n```",
        "~~~\n\nbors r+\n~~~",
        "````\n```\nbors r+\n````",
        "```\nbors r+",
        "    bors r+",
        "- bors r+",
        "<!--\nbors r+\n-->",
        "Fine <!--\nbors r+\n-->",
        "<pre>\n\nbors r+\n\n</pre>",
        "<blockquote>\n\nbors r+\n\n</blockquote>",
        "<details><summary>Log</summary>\n\nbors r+\n\n</details>",
        "See <code>\nbors r+\n</code>",
        "[a link](/x '\nbors r+\n')",
    ],
)
def test_talk_quotes_and_code_are_no_commands(body):
    assert parse(body) == []


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("bors trying", "did you mean 'try'"),
        ("bors r++", "did you mean 'r+'"),
        ("bors r+ would be premature", "'would' is no command"),
        ("bors r+\nbors singel", "did you mean 'single'"),
        ("bors try suites=gpu", "did you mean 'suite='"),
        ("bors try suite=a suite=b", "twice"),
        ("bors try filter='a", "never closed"),
        ("bors try filter=`a`", "plain text"),
        ("bors p=high", "no whole number"),
        ("bors r=", "needs user names"),
        ("bors ping\n" * 11, "over 10 commands"),
        ("bors r+\n" + "x" * 60_000, "over 50,000"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_explained_and_voids_the_whole_comment(body, said):
    [mistake] = parse(body)
    assert isinstance(mistake, Mistake)
    assert said in f"{mistake.message} {mistake.fix}"


def test_the_trigger_word_can_be_changed():
    assert parse_comment("bors r+\nland.it try", "land.it") == [Try()]
    assert parse_comment("land.it\nlandxit try", "land.it") == []


@given(st.lists(st.sampled_from([*"`'\"<>=\n \\[]", "bors ", "try ", "r+ ", "-k ", "p=", "\0"])))
def test_nothing_that_is_quoted_line_by_line_is_obeyed(pieces):
    body = "".join(pieces)
    parse(body)
    assert parse("\n".join(f"> {line}" for line in body.split("\n"))) == []
