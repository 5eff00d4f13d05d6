"""What an environment knows of its build of the project."""

from pathlib import Path

from msgspec import Struct


def slot_folder(env_folder: Path, slot: str) -> Path:
    """Return where an environment keeps one project's record of inputs and its built files."""
    return env_folder / "projects" / slot


class BuiltProject(Struct, frozen=True):
    """The project under test as it was installed, which the environment's stamp records."""

    #: A digest of the settings of the build. Its files are in a `Record` of their own.
    key: str
    name: str
    #: What `Sources.compiled` was, which takes git to work out.
    compiled: bool = False
    #: What to tell the user if tests fail, since the way it was installed may be the cause.
    hint: str = ""


class Change(Struct, frozen=True):
    """A reason to build again."""

    #: What happened, like "src/k.c changed".
    text: str
    #: Whether it is about a file that the suite could exclude.
    can_be_excluded: bool = True
