"""The code reaches nodes that don't have it, exactly as it is here."""

import os
import random
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from support.harness import BUILD, COORD, listening_address

LISTING = """
    suites:
      s:
        run: |
          echo "$PWD"
          find . -mindepth 1 -not -type d -printf '%P %y %m %l\\n' | sort
"""


def ship(project, manifest, *flags, simulate="1x1"):
    return project.run(manifest, "--workspace", "ship", *flags, simulate=simulate)


def shipped_kib(run):
    return sum(map(int, re.findall(r"Shipped (\d+) KiB", run.console)))


def root_and_files(run):
    root, *lines = run["s"].attempt.output.splitlines()
    return Path(root), {line.split()[0]: line.split()[1:] for line in lines}


def git(project, *arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    return project.call("git", *identity, *arguments).stdout.strip()


def noise(size, seed=1):
    return random.Random(seed).randbytes(size)


def test_git_decides_what_travels_and_modes_and_links_survive(project):
    names = ["edited", "deleted", "tool", "sub/inner", "sub/junk", "out/wanted", "out/other"]
    project.write(dict.fromkeys(names, "old") | {".gitignore": "/out\n", "sub/.gitignore": "junk"})
    (project.root / "tool").chmod(0o750)
    (project.root / "near").symlink_to("edited")
    (project.root / "far").symlink_to(project.root / "tool")
    git(project, "init", "-q", "sub")
    git(project, "init", "-q")
    git(project, "add", "edited", "deleted", "tool")
    git(project, "commit", "-qm", "first")
    project.write({"edited": "new", "untracked": "x"})
    (project.root / "deleted").unlink()
    project.call(COORD, "keygen", "keys")

    run = ship(project, "ship: out/wan*\n" + LISTING.replace("\n    ", "\n"))

    root, files = root_and_files(run)
    assert root != project.root
    assert set(files) == {
        *(".gitignore", "coord.yaml", "edited", "tool", "near", "far", "untracked"),
        *("out/wanted", "sub/.gitignore", "sub/inner"),
    }
    assert files["tool"] == ["f", "750"]
    assert (files["near"][2], files["far"][2]) == ("edited", str(root / "tool"))
    assert (root / "edited").read_text() == "new"
    assert (root / "tool").stat().st_mtime_ns == (project.root / "tool").stat().st_mtime_ns
    commit = git(project, "rev-parse", "HEAD")
    branch = git(project, "branch", "--show-current")
    expected = {"commit": commit, "branch": branch, "dirty": True, "mode": "ship"}
    assert run.results["workspace"] == expected


def test_a_folder_that_cannot_be_read_keeps_no_other_file_from_travelling(project):
    names = {f"{folder}/file" for folder in "abcdefgh"}
    project.write(dict.fromkeys(names, "") | {"coord.yaml": LISTING})
    for name in names:
        (project.root / name).with_name("locked").mkdir(mode=0)
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    command = [COORD, "run", "coord.yaml", "--simulate", "1x1", "--workspace", "ship"]

    run = project.finish(project.start(*(as_a_user if os.geteuid() == 0 else []), *command))

    assert set(root_and_files(run)[1]) == names | {"coord.yaml"}


def test_a_second_run_sends_only_what_changed_and_undoes_what_tests_did(project, tmp_path):
    project.write({"a/small": "one", "a/spoiled": "good", "b/kept": "x", "gone": "x", "empty": ""})
    (project.root / "big").write_bytes(noise(9 << 20))
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/precious").touch()
    first = ship(project, LISTING)
    root, _ = root_and_files(first)
    (root / "a/spoiled").write_text("evil")
    (root / "litter").touch()
    shutil.rmtree(root / "b")
    (root / "b").symlink_to(tmp_path / "outside")
    project.write({"a/small": "two"})
    (project.root / "gone").unlink()
    os.link(project.root / "big", project.root / "twin")

    second = ship(project, LISTING)

    assert shipped_kib(first) > 9 << 10
    assert shipped_kib(second) < 10
    assert root_and_files(second)[0] == root
    project.call("diff", "-r", "--no-dereference", "-x", ".coord", root, ".")
    assert os.listdir(tmp_path / "outside") == ["precious"]


def test_the_cache_is_shared_by_content_and_bounded(project):
    (project.root / "big").write_bytes(noise(2 << 20))
    project.env["COORD_CACHE_MIB"] = "3"
    old, _ = root_and_files(ship(project, LISTING))
    project.root = project.root.rename(project.root.with_name("moved"))
    run = ship(project, LISTING)
    new, _ = root_and_files(run)
    assert shipped_kib(run) < 10
    assert (new / "big").read_bytes() == noise(2 << 20)
    assert not old.exists()


def test_a_cache_inside_the_root_is_not_shipped(project):
    project.env["XDG_CACHE_HOME"] = str(project.root / ".cache")
    for _ in range(2):
        assert set(root_and_files(ship(project, LISTING))[1]) == {"coord.yaml"}


def test_a_link_in_place_of_the_copy_is_not_followed(project, tmp_path):
    root, _ = root_and_files(ship(project, LISTING))
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/precious").touch()
    shutil.rmtree(root)
    root.symlink_to(tmp_path / "outside")
    assert ship(project, LISTING).exit_code == 0
    assert os.listdir(tmp_path / "outside") == ["precious"]


def test_awkward_names_travel_and_a_file_may_become_a_folder(project):
    manifest = "suites: {s: {run: 'echo \"$PWD\"'}}"
    project.write(dict.fromkeys(["new\nline", "-a b", os.fsdecode(b"caf\xe9"), "x", "y/z"], "1"))
    git(project, "init", "-q")
    git(project, "add", ".")
    ship(project, manifest)
    (project.root / "x").unlink()
    shutil.rmtree(project.root / "y")
    project.write({"x/z": "2", "y": "2"})
    root, _ = root_and_files(ship(project, manifest))
    project.call("diff", "-r", "-x", ".coord", "-x", ".git", root, ".")


def test_tests_that_git_ignores_travel_but_no_environment_does(project):
    names = ["tests/test_a.py", "tests/gen/test_b.py", "made/test_c.py", "tests/gen/env/big.py"]
    project.write(dict.fromkeys(names, "def test(): pass") | {"tests/gen/env/pyvenv.cfg": ""})
    project.write({".gitignore": "gen\nmade\n"})
    (project.root / "tests/linked").symlink_to("../made")
    git(project, "init", "-q")
    run = ship(project, "ship: [typo/*]" + LISTING.replace("\n    ", "\n") + "  p: {pytest: tests}")
    assert (run.exit_code, run.counts) == (0, {"passed": 4})
    assert "tests/gen/env/big.py" not in root_and_files(run)[1]
    assert run.problems == '"typo/*" in `ship` matches nothing'


@pytest.mark.parametrize("target", ["tests", "."])
def test_tests_behind_a_link_that_dangles_on_the_node_are_not_passed_over(project, target):
    project.write({"tests/test_a.py": "def test(): pass", "../common/test_b.py": "def test(): 0/0"})
    (project.root / "tests/common").symlink_to("../../common")
    run = ship(project, f"suites: {{p: {{pytest: {target}}}}}")
    assert (run.exit_code, 'the link "tests/common"' in run.console) == (3, True)


def test_text_travels_compressed(project):
    project.write({"text": "the same line again\n" * 100_000})
    assert shipped_kib(ship(project, LISTING)) < 50


def test_built_tests_and_their_libraries_run_from_the_copy(project):
    project.write(
        {
            ".gitignore": "/build\n/programs\n",
            "lib.c": "int answer(void) { return 0; }",
            "main.c": "int answer(void); int main(void) { return answer(); }",
            "data": "x",
            "CMakeLists.txt": """
                cmake_minimum_required(VERSION 3.22)
                project(p C)
                enable_testing()
                add_library(answer SHARED lib.c)
                add_executable(main main.c)
                target_link_libraries(main answer)
                add_test(NAME libraries COMMAND sh -c "ldd $<TARGET_FILE:main>; ./main && pwd")
                add_test(NAME paths COMMAND sh -c "echo $DATA; cat $DATA")
                set_tests_properties(paths PROPERTIES ENVIRONMENT DATA=${CMAKE_SOURCE_DIR}/data)
            """,
        }
    )
    git(project, "init", "-q")
    project.call("cmake", "-B", "build")
    project.call("cmake", "--build", "build")
    (project.root / "programs").mkdir()
    shutil.copy(BUILD / "fixtures/gtest_kinds", project.root / "programs")

    suites = "suites: {c: {ctest: build, each: node}, g: {gtest: programs/*}}"
    run = ship(project, suites, simulate="2x1")

    assert (run.exit_code, len(run.shards)) == (0, 5)
    for name, shard in run.shards.items():
        if name.startswith("c"):
            assert "/workspaces/" in shard.attempt.output
            assert str(project.root) not in shard.attempt.output


# So deep that the way up to lib/ is longer than the root's path.
PROGRAM = "d/" * 12 + "main"
RPATH = "-Llib -lanswer -Wl,-rpath,$PWD/lib"


@pytest.fixture
def short_root(project):
    with tempfile.TemporaryDirectory(prefix="", dir="/tmp") as folder:
        project.root = Path(folder).resolve()
        yield project


def build_program(project, link_flags):
    """It prints the files that it has mapped. git ignores its libraries."""
    project.write(
        {
            ".gitignore": "/lib\n",
            "lib/deep.c": "int deep(void) { return 0; }",
            "lib/answer.c": "int deep(void); int answer(void) { return deep(); }",
            "lib/versions": "V1 { global: answer; };",
            "main.c": """
                #include <stdio.h>
                int answer(void);
                static char line[1 << 16];
                int main(void) {
                  FILE* maps = fopen("/proc/self/maps", "r");
                  while (fgets(line, sizeof line, maps)) fputs(line, stdout);
                  return answer();
                }
                """,
        }
    )
    git(project, "init", "-q")
    (project.root / PROGRAM).parent.mkdir(parents=True, exist_ok=True)
    own_path = "" if "disable-new-dtags" in link_flags else "-Wl,-rpath,$PWD/lib"
    script = f"""
        cc -shared -fPIC lib/deep.c -o lib/libdeep.so
        cc -shared -fPIC lib/answer.c -o lib/libanswer.so -Llib -ldeep {own_path} \\
          -Wl,--version-script=lib/versions
        cc main.c -o {PROGRAM} {link_flags}
        """
    project.call("sh", "-ec", script)


@pytest.mark.parametrize("ships", ["ship: [d, lib], ", ""])
@pytest.mark.parametrize(
    "link_flags",
    [RPATH, RPATH + " -no-pie", RPATH + " -Wl,--disable-new-dtags", "$PWD/lib/libanswer.so"],
)
def test_a_program_loads_the_copys_libraries_however_it_names_them(short_root, link_flags, ships):
    build_program(short_root, link_flags)
    manifest = f"{{{ships}suites: {{s: {{run: './{PROGRAM}; readelf -aW {PROGRAM} 2>&1'}}}}}}"
    for _ in range(2):
        run = ship(short_root, manifest)
        output = run["s"].attempt.output
        assert (run.exit_code, f"{short_root.root}/" in output) == (0, False)
        assert re.search(r"/workspaces/.*/libanswer\.so", output)
        assert "readelf:" not in output
    assert shipped_kib(run) < 2


def test_a_program_that_cannot_be_changed_is_named(short_root):
    build_program(short_root, RPATH)
    program = bytearray((short_root.root / PROGRAM).read_bytes())
    # Each PT_NOTE in the table of segments becomes a PT_SHLIB, which the loader passes over.
    for at in range(64, 64 + 56 * program[56], 56):
        if program[at : at + 4] == b"\4\0\0\0":
            program[at] = 5
    (short_root.root / PROGRAM).write_bytes(program)
    run = ship(short_root, f"{{ship: [d, lib], suites: {{s: {{run: ./{PROGRAM}}}}}}}")
    assert (run.exit_code, PROGRAM in run.console, "$ORIGIN" in run.console) == (3, True, True)


def test_a_program_that_names_the_root_through_a_link_is_named(project, tmp_path):
    (tmp_path / "link").symlink_to(project.root)
    build_program(project, RPATH.replace("$PWD", str(tmp_path / "link")))
    run = ship(project, f"{{ship: [d, lib], suites: {{s: {{run: ./{PROGRAM}}}}}}}")
    assert (run.exit_code, PROGRAM in run.console, "$ORIGIN" in run.console) == (3, True, True)


@pytest.mark.parametrize("shares", [True, False])
def test_auto_trusts_a_folder_only_if_it_holds_the_token(project, shares):
    project.call(COORD, "keygen", "keys")
    listen = ["--listen", "tcp://127.0.0.1:0", "--key", "keys/coordinator.key"]
    coordinator = project.start_run(LISTING, *listen, simulate=None)
    address = listening_address(coordinator)
    (token,) = (project.root / ".coord").glob("token-*")
    if not shares:
        token.unlink()  # As in a checkout of the node's own, at the same path.
    project.start(
        COORD, "agent", "--connect", address, "--key", "keys/agent.key", "--simulate-gpus", 1
    )
    run = project.finish(coordinator)
    assert (root_and_files(run)[0] == project.root) == shares
    assert run.results["workspace"] == {
        "commit": None,
        "dirty": None,
        "mode": "shared" if shares else "ship",
    }
    assert not token.exists()
