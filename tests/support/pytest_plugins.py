"""Suites that run under real plugins of pytest."""

import json

from support.harness import BUILD

PYTHON = BUILD / "venvs/pytest-plugins/bin/python3"
# The plugins that rerun cases can't be loaded together.
ENV = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


def manifest(args: list[str], top: dict[str, object] | None = None, **keys: object) -> str:
    """One suite, `s`, of the folder `t`."""
    assert PYTHON.exists(), "./dev test makes this environment"
    suite = {"pytest": ["t"], "python": str(PYTHON), "env": ENV, "args": args, **keys}
    return json.dumps({**(top or {}), "suites": {"s": suite}})
