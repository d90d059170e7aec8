"""A run directory can be uploaded as a CI artifact."""

import json


def test_no_name_has_a_character_that_upload_artifact_refuses(project):
    names = ["a:b.png", "a|b.png", "t::x/in*side", 'q"<>?\n.\r', "x" * 250 + ":.txt", "as is.txt"]
    write = 'for f; do mkdir -p "$COORD_OUT/$(dirname "$f")"; echo "$f" > "$COORD_OUT/$f"; done'
    suite = {"run": ["sh", "-c", f"{write}; echo; false", "sh", *names], "matrix": {"n": ["a:b|c"]}}
    run = project.run(json.dumps({"suites": {"s": suite}}))
    assert [path for path in run.folder.rglob("*") if set(path.name) & set('":<>|*?\r\n')] == []
    kept = run.attempts[0].out.rglob("*")
    stored = {file.read_bytes().decode()[:-1]: file.name for file in kept if file.is_file()}
    assert set(stored) == set(names)
    assert (stored["as is.txt"], stored["a:b.png"][-4:]) == ("as is.txt", ".png")
