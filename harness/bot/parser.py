"""Turns a comment into commands. `commands.py` carries them out.

A command is a line that starts with the trigger word, in a plain paragraph. The comment is parsed
as Markdown first, so that what is merely quoted or shown as code is never obeyed.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from markdown_it import MarkdownIt
from markdown_it.token import Token

from harness.base.errors import InputError, choose_from
from harness.ci.matrix import Selection
from harness.ci.trailers import check_filter, parse_sanitizer

MAX_COMMENT = 50_000
MAX_COMMANDS = 10
MAX_LINE = 1000

_ALL_JOBS = Selection()


@dataclass(frozen=True)
class Try:
    """`try`, with the jobs that it selects and the commit that it names, if any."""

    selection: Selection = _ALL_JOBS
    commit: str = ""


@dataclass(frozen=True)
class Bisect:
    """`bisect`, which takes the same options as `try`."""

    selection: Selection = _ALL_JOBS
    commit: str = ""


@dataclass(frozen=True)
class Why:
    """`why`, which takes the same options as `try`."""

    selection: Selection = _ALL_JOBS
    commit: str = ""


@dataclass(frozen=True)
class Bench:
    """`bench`, which takes the same options as `try`."""

    selection: Selection = _ALL_JOBS
    commit: str = ""


@dataclass(frozen=True)
class Approve:
    """`r+`, or `r=` with the names of the reviewers."""

    reviewers: tuple[str, ...] = ()
    commit: str = ""


@dataclass(frozen=True)
class AllowWorkflows:
    """`workflows+`, which lets the request's changes to the workflows run."""

    commit: str = ""


@dataclass(frozen=True)
class Priority:
    """`p=N`."""

    value: int


@dataclass(frozen=True)
class Single:
    """`single`, which keeps a request out of batches, or `single off`."""

    on: bool = True


@dataclass(frozen=True)
class Delegate:
    """`delegate=` with names, or `delegate+`, which means the request's author."""

    users: tuple[str, ...] = ()


class Plain(Enum):
    """The commands that take no arguments, by their words."""

    CANCEL_TRY = "try-"
    UNAPPROVE = "r-"
    UNDELEGATE = "delegate-"
    RETRY = "retry"
    PING = "ping"
    HELP = "help"


@dataclass(frozen=True)
class Mistake:
    """A line that starts like a command, and does nothing."""

    message: str
    fix: str


_Build = Try | Bisect | Why | Bench
Command = _Build | Approve | AllowWorkflows | Priority | Single | Delegate | Plain | Mistake

_PLAIN = tuple(command.value for command in Plain)
_BUILDS: dict[str, type[_Build]] = {"try": Try, "bisect": Bisect, "why": Why, "bench": Bench}
_WORKFLOWS = "workflows+"
_WORDS = (*_BUILDS, "r+", "r=", "p=", "single", "delegate+", "delegate=", _WORKFLOWS, *_PLAIN)
_ALIASES = {
    "merge": "r+",
    "merge=": "r=",
    "merge-": "r-",
    "cancel": "r-",
    "priority=": "p=",
    "d+": "delegate+",
    "d=": "delegate=",
    "d-": "delegate-",
}
_KEYS = ("suite", "python", "cuda", "filter", "sanitize")
_COMMIT = re.compile(r"[0-9a-f]{7,64}", re.IGNORECASE)
#: The HTML elements whose content is quoted, hidden or struck out.
_QUOTING_TAG = re.compile(
    r"<(/?)(code|pre|blockquote|details|q|kbd|tt|samp|del|s|strike)\b[^<>]*>", re.IGNORECASE
)
#: With these two rules off, `*` and `_` in a filter stay as typed, and `&#10;` starts no line.
_MARKDOWN = MarkdownIt("commonmark").disable(["emphasis", "entity"])


def parse_comment(body: str, trigger: str) -> list[Command]:
    """Return the commands of a comment, or its first mistake alone if it has any."""
    if trigger.lower() not in body.lower():
        return []
    start = re.compile(rf"@?{re.escape(trigger.lstrip('@'))}(?::\s*|\s+)(\S.*)", re.IGNORECASE)
    if len(body) > MAX_COMMENT:
        starts = any(start.fullmatch(line.strip()) for line in body.splitlines())
        too_long = Mistake(f"the comment is over {MAX_COMMENT:,} characters", "post it alone")
        return [too_long] if starts else []
    found = [match[1] for line in _plain_lines(body) if (match := start.fullmatch(line.strip()))]
    commands = [command for text in found for command in _parse_line(text)]
    if len(commands) > MAX_COMMANDS:
        return [Mistake(f"the comment has over {MAX_COMMANDS} commands", "post fewer")]
    # It is all or nothing: `r+` must not take effect beside a `single` that was misspelt.
    mistake = next((command for command in commands if isinstance(command, Mistake)), None)
    return [mistake] if mistake else commands


def _plain_lines(body: str) -> Iterator[str]:
    """Yield the lines of the top-level paragraphs.

    Inline code and quoted text become a backtick, which no command has.
    """
    quoted = 0
    for token in _MARKDOWN.parse(_without_fenced_quotes(body)):
        if token.type == "html_block":
            quoted = _quote_depth(token.content, quoted)
        elif token.type == "inline" and token.level == 1:
            text = ""
            for child in token.children or []:
                if child.type == "html_inline":
                    quoted = _quote_depth(child.content, quoted)
                text += "`" if quoted else _plain_text(child)
            yield from text.split("\n")


def _plain_text(token: Token) -> str:
    if token.type in ("softbreak", "hardbreak"):
        return "\n"
    return token.content if token.type == "text" else "`"


def _quote_depth(html: str, depth: int) -> int:
    """Return how many quoting elements are open after some HTML, given how many were before."""
    for closing, _ in _QUOTING_TAG.findall(html):
        depth = max(0, depth - 1) if closing else depth + 1
    return depth


def _without_fenced_quotes(body: str) -> str:
    """Rewrite what stands between two `>>>` lines as an ordinary quote.

    Some forges show it as one, though CommonMark does not.
    """
    lines, inside = [], False
    for line in re.split(r"\r\n|\r|\n", body):
        if re.fullmatch(r" {0,3}>{3,}( *\[!\w+\].*)?\s*", line):
            inside = not inside
            lines.append("")
        else:
            lines.append(f"> {line}" if inside else line)
    return "\n".join(lines)


def _parse_line(text: str) -> list[Command]:
    """Return the commands in what follows the trigger word."""
    first = text.split()[0]
    if _split_word(first)[0] not in _WORDS:
        # A sentence about the bot is no mistake; one stray word probably is.
        if len(text.split()) > 1 and first.isalpha() and not re.search(r"\w=", text):
            return []
        return [Mistake(f"there is no command '{first[:40]}'", choose_from(first[:40], _WORDS))]
    try:
        words = _words(text)
        # `workflows+` may stand anywhere in the line, and takes effect before the rest.
        others = [word for word in words if word.lower() != _WORKFLOWS]
        allows = len(others) < len(words)
        named = _take_commit(others) if allows else ""
        commands = []
        while others:
            commands.append(_take_command(others))
    except InputError as error:
        return [Mistake(error.message, error.fix)]
    commits = [one.commit for one in commands if isinstance(one, _Build | Approve)]
    return [AllowWorkflows(named or max(commits, default="")), *commands] if allows else commands


def _words(text: str) -> list[str]:
    """Split a line as a shell would. Curly quotes and hard spaces count as plain ones."""
    if len(text) > MAX_LINE:
        raise InputError(f"the line is over {MAX_LINE:,} characters", "shorten it")
    if "`" in text:
        raise InputError("the command holds code or HTML", "write it as plain text")
    try:
        return shlex.split(re.sub("[“”]", '"', text).replace("\xa0", " "))
    except ValueError:
        raise InputError("a quote is never closed", "close it") from None


def _split_word(word: str) -> tuple[str, str]:
    """Return the usual spelling of a command's word, up to any `=`, and what follows that."""
    name, equals, value = word.partition("=")
    name = name.lower() + equals
    return _ALIASES.get(name, name), value


def _take_command(words: list[str]) -> Command:
    """Remove the first command from `words`, with its arguments, and return it."""
    given = words.pop(0)
    word, value = _split_word(given)
    if word == "try" and _take(words, "cancel"):
        return Plain.CANCEL_TRY
    if word in _BUILDS:
        return _BUILDS[word](*_take_options(words))
    if word in ("r+", "r="):
        return Approve(_user_names(value, word) if word == "r=" else (), _take_commit(words))
    if word in ("delegate+", "delegate="):
        return Delegate(_user_names(value, word) if word == "delegate=" else ())
    if word == "p=":
        if not re.fullmatch(r"[-+]?[0-9]{1,6}", value):
            raise InputError(f"the priority '{value[:40]}' is no whole number", "write p=10")
        return Priority(int(value))
    if word == "single":
        return Single(_take(words, "on", "off") != "off")
    if word in _PLAIN:
        return Plain(word)
    raise InputError(f"'{given[:40]}' is no command", "put other text on a line of its own")


def _take(words: list[str], *choices: str) -> str:
    """Remove and return the first word if it is one of `choices`, and else return nothing."""
    return words.pop(0).lower() if words and words[0].lower() in choices else ""


def _take_commit(words: list[str]) -> str:
    return words.pop(0).lower() if words and _COMMIT.fullmatch(words[0]) else ""


def _take_options(words: list[str]) -> tuple[Selection, str]:
    """Take the rest of the line as the options of a build, and the commit among them."""
    values: dict[str, str] = {}
    commit = _take_commit(words)
    while words:
        key, equals, value = words.pop(0).partition("=")
        if key == "-k" and not equals and words:
            equals, value = "=", words.pop(0)
        key = "filter" if key == "-k" else key.lower()
        if key not in _KEYS or not equals or not value:
            fix = choose_from(f"{key[:40]}=", [f"{known}=" for known in _KEYS])
            raise InputError(f"'{key[:40]}' is not an option with a value", fix)
        if key in values:
            raise InputError(f"'{key}' is given twice", "give it once; lists take commas")
        values[key] = value
        commit = commit or _take_commit(words)
    suites, pythons, cuda = (
        tuple(filter(None, values.get(key, "").split(","))) for key in ("suite", "python", "cuda")
    )
    expression = check_filter(values["filter"]) if "filter" in values else ""
    mode = parse_sanitizer(values["sanitize"]) if "sanitize" in values else None
    return Selection(suites, pythons, cuda, expression, mode), commit


def _user_names(text: str, word: str) -> tuple[str, ...]:
    names = tuple(name.removeprefix("@") for name in text.split(","))
    if len(names) > MAX_COMMANDS or not all(re.fullmatch(r"\w[\w.-]*", n, re.ASCII) for n in names):
        raise InputError(f"'{word}' needs user names", f"write it like {word}name,name")
    return names
