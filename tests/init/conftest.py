from tests.init.drafts import drafted
from tests.support.locks import locked

__all__ = ["drafted", "locked"]
