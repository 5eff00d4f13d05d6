from tests.support.locks import alpha_and_beta, locked

__all__ = ["alpha_and_beta", "locked"]
