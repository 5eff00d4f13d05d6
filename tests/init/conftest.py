from tests.init.adopting import bare
from tests.init.drafts import drafted
from tests.support.locks import locked

__all__ = ["bare", "drafted", "locked"]
