import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# The peers' scripts and the curves need the peers' environment.
SCRIPTS = [
    path.relative_to(ROOT).with_suffix("")
    for path in sorted((ROOT / "benchmarks").rglob("[a-z]*.py"))
    if path.parent.name != "peers" and path.name != "curves.py"
]


@pytest.mark.parametrize("script", SCRIPTS, ids=str)
def test_a_benchmark_finds_every_name_that_it_imports(script):
    assert importlib.import_module(".".join(script.parts)).__doc__
