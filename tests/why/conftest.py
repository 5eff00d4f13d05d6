from tests.support.locks import locked

__all__ = ["locked"]
