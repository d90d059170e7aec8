"""tools/check_includes.py finds each kind of fault, and lets the allowed includes pass."""

import sys

import pytest

from support.harness import REPO


def check(project):
    return project.start(sys.executable, REPO / "tools/check_includes.py", project.root).wait()


def test_includes_that_point_the_right_way_pass(project):
    project.write(
        {
            "common/model/a.h": '#include "common/base/a.h"',
            "common/wire/a.h": '#include "common/os/a.h"\n#include <zmq.hpp>',
            "agent/core/a.h": '#include "agent/core/b.h"\n#include <fmt/core.h>\n#include <map>',
            "agent/gpu/a.h": '#include "agent/core/a.h"\n#include "agent/process/a.h"',
            "agent/cli/a.cpp": '#include "agent/cli/a.h"\n#include "agent/gpu/a.h"  // std::regex',
        }
    )
    result = check(project)
    assert (result.exit_code, result.stdout) == (0, "")


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("common/base/a.h", '#include "common/model/a.h"'),
        ("common/os/a.h", '#include "common/model/a.h"'),
        ("common/model/a.h", '#include "common/os/a.h"'),
        ("common/wire/a.h", '#include "agent/core/a.h"'),
        ("agent/cli/a.cpp", '#include "coordinator/core/a.h"'),
        ("coordinator/store/a.h", "#include <agent/core/a.h>"),
        ("coordinator/store/a.h", '#include "coordinator/cli/a.h"'),
        ("coordinator/store/a.h", '#include "../cli/a.h"'),
        ("coordinator/core/a.h", '#include "coordinator/store/a.h"'),
        ("coordinator/core/a.h", '#include "common/os/a.h"'),
        ("agent/core/a.h", "#include <zmq.hpp>"),
        ("agent/core/a.h", "#include <spdlog/spdlog.h>"),
        ("agent/core/a.h", "#include <unistd.h>"),
        ("agent/gpu/a.cpp", "#include <regex>"),
        ("tests/unit/a.cpp", "std::regex pattern;"),
    ],
)
def test_a_fault_is_reported_with_its_place(project, file, line):
    project.write({file: f"// First line.\n{line}\n"})
    result = check(project)
    assert result.exit_code == 1
    assert result.stdout.startswith(f"{file}:2: ")


def test_a_cycle_of_adapters_is_reported(project):
    project.write(
        {
            "agent/a/x.h": '#include "agent/b/x.h"',
            "agent/b/x.h": '#include "agent/c/x.h"',
            "agent/c/x.h": '#include "agent/a/x.h"',
        }
    )
    result = check(project)
    assert result.exit_code == 1
    assert "agent/a -> agent/b" in result.stdout


def test_a_tree_without_sources_does_not_pass(project):
    assert check(project).exit_code == 1
