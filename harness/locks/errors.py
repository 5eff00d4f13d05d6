"""The errors for pins that can't be had. Bisection and `bump` work around a `PinError`."""

from typing import TYPE_CHECKING

from harness.base.errors import InputError
from harness.config.requirements import CREDENTIAL_FIX, holds_credential
from harness.model import LockId

if TYPE_CHECKING:
    from harness.uv import Refusal


class PinError(InputError):
    """Some pins can't be had, through no fault of the machine.

    A caller that recovers goes by these attributes, and never by the message:

    - `cause` is what went wrong, for a sentence that has named the lock already.
    - `package` is the package at fault, or "" if none can be named.
    - `refusal` is uv's own error, if it was uv that refused.
    - `lock_id` is the lock that was being resolved, if any.
    """

    def __init__(
        self,
        message: str,
        fix: str = "",
        *,
        cause: str = "",
        package: str = "",
        refusal: "Refusal | None" = None,
        lock_id: LockId | None = None,
    ) -> None:
        super().__init__(message, fix)
        self.cause, self.package = cause or message, package
        self.refusal, self.lock_id = refusal, lock_id


class Unresolvable(PinError):
    """No set of releases meets the requirements."""


class Uninstallable(PinError):
    """A pin can't be built, or has no file for this Python and machine."""


class Unbuildable(Uninstallable):
    """The project under test can't be built, be it through its own code or through the pins."""


def refuse_credential(package: str, url: str | None) -> None:
    """Raise an error if a package's URL holds a credential. The error does not show the URL."""
    if url and holds_credential(url):
        message = f"the URL of {package} holds a credential, which would end up in the lock"
        raise InputError(message, CREDENTIAL_FIX)
