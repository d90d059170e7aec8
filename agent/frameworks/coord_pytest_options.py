"""Options that assume one session for the whole suite: each is kept apart, or warned of."""

# pluggy's decorators have types only from version 1.3.
# mypy: allow-untyped-decorators

from __future__ import annotations

import contextlib
import os
import shutil
from importlib import import_module
from pathlib import Path
from typing import Any

import pytest
from coord_pytest_events import Events, shortened


def is_private(path: str) -> bool:
    """Whether no other attempt has this path."""
    parents = Path(os.path.abspath(os.path.expandvars(path))).parents
    return any(Path(os.environ.get(name, ".")) in parents for name in ("COORD_OUT", "TMPDIR"))


def keep_basetemp_apart(config: pytest.Config, process: str) -> None:
    """pytest empties that folder when a case first needs it."""
    shared = getattr(config.option, "basetemp", None)
    if shared and (not is_private(str(shared)) or "WORLD_SIZE" in os.environ):
        os.makedirs(shared, exist_ok=True)
        config.option.basetemp = os.path.join(shared, process)


def keep_coverage_apart(config: pytest.Config, own_file: str, publishes: bool) -> None:
    """pytest-cov erases and combines the data beside its own, whichever process wrote it."""
    options = config.known_args_namespace
    if not getattr(options, "cov_source", None) or options.no_cov or options.cov_append:
        return
    # With `coverage`, and in a worker of xdist, the file is the right one already.
    if "COORD_COVERAGE_DATA" in os.environ or os.environ.get("COVERAGE_FILE") == own_file:
        return
    settings = import_module("coverage").Coverage(config_file=options.cov_config)
    usual_file = os.path.abspath(settings.get_option("run:data_file"))
    os.environ["COVERAGE_FILE"] = own_file

    def publish() -> None:
        with contextlib.suppress(OSError):
            os.makedirs(os.path.dirname(usual_file), exist_ok=True)
            os.replace(shutil.copy(own_file, f"{usual_file}-{os.urandom(4).hex()}"), usual_file)

    if publishes:
        config.add_cleanup(publish)


def measuring_plugin(config: pytest.Config) -> Any:
    plugin: Any = config.pluginmanager.get_plugin("_cov")
    return None if plugin is None or plugin.options.no_cov else plugin


def warn_of_options(config: pytest.Config, events: Events) -> None:
    """For the discovery, so that a suite is warned once."""
    report = getattr(config.option, "xmlpath", None)
    if report and not is_private(str(report)):
        text = (
            f"each of pytest's processes overwrites --junitxml={report}, so cases will be missing "
            "there; use junit.xml in the run directory, which has them all"
        )
        events.emit("warning", message=shortened(text))
    plugin = measuring_plugin(config)
    if plugin is not None:
        limit = plugin.options.cov_fail_under
        text = "--cov measures each of pytest's processes alone"
        text += f", and each must reach the --cov-fail-under of {limit:g}" if limit else ""
        text += "; for the whole suite, put --no-cov in `args` and use `coverage`"
        text += f" with `coverage_gate: {{min: {limit:g}}}`" if limit else ""
        events.emit("warning", message=text)


class CoverageLimit:
    """Names a missed limit, whose exit code a failed case would otherwise explain."""

    def __init__(self, events: Events) -> None:
        self.events = events

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        plugin = measuring_plugin(session.config)
        if plugin is None or plugin.cov_total is None or session.config.option.collectonly:
            return
        total, limit = plugin.cov_total, plugin.options.cov_fail_under
        digits = getattr(plugin.options, "cov_precision", None) or 0
        if limit and import_module("coverage.results").should_fail_under(total, limit, digits):
            text = (
                f"this process alone covers {total:.{digits}f}%, less than the --cov-fail-under of "
                f"{limit:g}; `coverage` and `coverage_gate` judge the whole suite"
            )
            self.events.emit("complaint", message=text)
