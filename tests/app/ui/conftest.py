import sys

import pytest


@pytest.fixture(autouse=True)
def own_main_module(monkeypatch):
    """AppTest leaves its script as `__main__`, which later tests' spawned processes would run."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
