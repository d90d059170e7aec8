"""Every manifest in the README, docs/ and manifests/ passes `coord check` and fits the schema."""

import json
import re
import subprocess
import textwrap

from support.harness import BUILD, COORD, REPO

SCHEMA = BUILD / "share/coord/schema.json"
BLOCK = re.compile(r"^( *)```ya?ml\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
# The recipes for CI systems, and objects of Kubernetes and Compose.
FOREIGN = re.compile(
    r"^\s*(- )?(jobs|steps|script|uses|coverage_report|apiVersion|services):", re.MULTILINE
)


def fits_schema(*files):
    """The exit code is 1 for a schema that is invalid, too, but then there is no report."""
    command = [BUILD / "venvs/schemas/bin/check-jsonschema", "--schemafile", SCHEMA, "-o", "json"]
    result = subprocess.run([*command, *files], check=False, stdout=subprocess.PIPE, text=True)
    report = json.loads(result.stdout)
    assert not report.get("parse_errors")
    return {error["filename"]: error["message"] for error in report["errors"]}


def as_manifest(block):
    """A page may show only some suites, or some keys of one."""
    schema = json.loads(SCHEMA.read_text())
    keys = set(re.findall(r"^([\w-]+):", block, re.MULTILINE))
    if "suites" in keys:
        return block
    if keys <= set(schema["properties"]):
        return block + "suites: {some: {run: 'true'}}\n"
    if keys <= set(schema["definitions"]["suite"]["properties"]):
        if not keys & {"pytest", "gtest", "ctest", "run"}:
            block += "pytest: tests\n"
        axes = dict.fromkeys(re.findall(r"{{ matrix\.(\w+)", block), [1])
        if axes and "matrix" not in keys:
            block += f"matrix: {json.dumps(axes)}\n"
        block = "some:\n" + textwrap.indent(block, "  ")
    variables = dict.fromkeys(re.findall(r"{{ vars\.(\w+)", block), "1")
    return f"vars: {json.dumps(variables)}\nsuites:\n" + textwrap.indent(block, "  ")


def documented():
    for page in [REPO / "README.md", *sorted(REPO.glob("docs/**/*.md"))]:
        text = page.read_text()
        for match in BLOCK.finditer(text):
            if not FOREIGN.search(match[2]):
                line = text.count("\n", 0, match.start()) + 1
                yield f"{page.stem}-{line}.yaml", as_manifest(textwrap.dedent(match[2]))


def test_every_manifest_is_valid(project):
    blocks = dict(documented())
    assert len(blocks) > 20
    guide = (REPO / "docs/guides/red-night.md").read_text()
    known_failures = re.search(r"```text\n(- case:.*?)```", guide, re.DOTALL)[1]
    project.write(blocks | {"tests/test_a.py": "", "tests/known.yaml": known_failures})
    project.call(COORD, "init")
    files = [*project.root.glob("*.yaml"), *REPO.glob("manifests/*.yaml")]
    checks = {
        file.name: subprocess.run([COORD, "check", file], check=False, capture_output=True)
        for file in files
    }
    assert {name: done.stderr for name, done in checks.items() if done.returncode != 0} == {}
    assert fits_schema(*files) == {}


def test_the_schema_and_the_reader_refuse_the_same_slips(project):
    slips = [
        "suits: {}",
        "outputs: {junt: a.xml}",
        "defaults: {timout: 1m}",
        "defaults: {timeout: soon}",
        "defaults: {nodes: two}",
        "defaults: {exclusive: maybe}",
        "defaults: {launcher: mip}",
        "defaults: {logs: {keep: never}}",
        "defaults: {env: [A]}",
        "defaults: {retry: {cuont: 1}}",
        "defaults: {metrics: {m: {better: more}}}",
        "defaults: {metrics: {m: {scaling: {ovre: n}}}}",
        "defaults: {overrides: [{gpus: 1}]}",
        "defaults: {overrides: [{match: {pth: a}, gpus: 1}]}",
        "defaults: {overrides: [{match: {id: a}, needs: s}]}",
    ]
    files = {str(project.root / f"{n}.yaml"): slip for n, slip in enumerate(slips)}
    project.write({file: slip + "\nsuites: {s: {run: x}}" for file, slip in files.items()})
    assert set(fits_schema(*files)) == set(files)
    for file, slip in files.items():
        done = subprocess.run([COORD, "check", file], check=False, capture_output=True)
        assert done.returncode == 2, slip
