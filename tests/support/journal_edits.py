"""Turns a real run's journal into that of another: broken off, huge or ill-meant."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def edited_journal(run_folder: Path) -> Iterator[list[dict[str, Any]]]:
    """Gives the entries to change, and then writes them with right checksums."""
    journal = run_folder / "journal.jsonl"
    entries = [json.loads(line) for line in journal.read_text().splitlines()]
    yield entries
    with journal.open("w") as file:
        for entry in entries:
            rest = json.dumps({"at": entry.get("at", 0), "event": entry["event"]})[1:]
            digest = hashlib.blake2b(rest.encode(), digest_size=16).hexdigest()
            file.write(f'{{"sum":"{digest[:8]}",{rest}\n')


def events(entries: list[dict[str, Any]], kind: str) -> list[dict[str, Any]]:
    return [entry["event"] for entry in entries if entry["event"]["type"] == kind]


def page_data(run_folder: Path) -> dict[str, Any]:
    """What report.html shows."""
    page = (run_folder / "report.html").read_text()
    return json.loads(page.partition('type="application/json">')[2].partition("</script>")[0])
