import os

import pytest

from rig.processes import find_program


def skip(reason):
    """Under CI nothing may be skipped."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def need(*programs):
    if missing := [name for name in programs if not find_program(name)]:
        skip(f"needs {', '.join(missing)}; see docs/development.md")
