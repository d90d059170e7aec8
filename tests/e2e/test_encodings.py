"""A manifest in UTF-16 or UTF-32 is read, and refused, like the same one in UTF-8."""

import pytest

from support.harness import COORD

pytestmark = [
    pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]),
    pytest.mark.parametrize("mark", ["\ufeff", ""], ids=["marked", "unmarked"]),
]


def save(project, data):
    (project.root / "coord.yaml").write_bytes(data)


def test_it_lists_the_same_shards(project, encoding, mark):
    save(project, f"{mark}suites:\r\n  测😀: {{run: x}}\r\n".encode(encoding))
    assert project.call(COORD, "list", "coord.yaml").stdout.startswith("测😀  (1 GPU)")


def test_a_mistake_gets_the_same_message(project, encoding, mark):
    for line in ("run: a\0b", "run: a\x1bb", "run:\u00a0x", "run: 😀\n    gpu: 1", "run: [a"):
        text = f"suites:\n  a:\n    {line}\n"
        save(project, text.encode())
        in_utf8 = project.coord("check")
        save(project, (mark + text).encode(encoding))
        wide = project.coord("check")
        assert (wide.exit_code, wide.stderr) == (2, in_utf8.stderr)


def test_a_malformed_one_is_refused_and_not_cut_short(project, encoding, mark):
    whole = f"{mark}suites:\n  a: {{run: x}}\n  # ".encode(encoding)
    lone_surrogate = "\ud800\n  b: {run: x}\n".encode(encoding, "surrogatepass")
    for rest in (lone_surrogate, b"x"):
        save(project, whole + rest)
        refused = project.coord("check")
        assert (refused.exit_code, refused.stderr.split()[0]) == (2, "coord.yaml:3:5:")
