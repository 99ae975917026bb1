"""Programs and pickles that were made with a release keep working."""

import io
import json
import os
import pickle
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest
from released import losses, parameters

RELEASE = "e2de13c"
REPOSITORY = Path(__file__).parents[2]
FIXTURES = REPOSITORY / "tests" / "fixtures" / f"release_{RELEASE}"
FACTS = json.loads((FIXTURES / "run.json").read_text())
SIGNATURES = json.loads((FIXTURES / "signatures.json").read_text())
# These methods passed *args and **options on, so it is the callee's signature that they promised.
FORWARDERS = {"var": "var", "std": "std", "scatter": "Tensor.scatter_"}
for method, callee in FORWARDERS.items():
    SIGNATURES[f"tinynet.Tensor.{method}"] = SIGNATURES[f"tinynet.{callee}"]


def breaks(old, new):
    """The parameters for which a call that suited `old` may not suit `new`."""

    def kept(position, parameter):
        kind, text = parameter.split(" ", 1)
        if kind.startswith("VAR_"):
            return any(other.startswith(kind) for other in new)
        candidates = new if kind == "KEYWORD_ONLY" else new[position : position + 1]
        kinds = (kind, "POSITIONAL_OR_KEYWORD")
        return any(
            other_kind in kinds and text in (other_text, other_text.partition("=")[0])
            for other_kind, other_text in (other.split(" ", 1) for other in candidates)
        )

    names = {parameter.split()[1].partition("=")[0] for parameter in old}
    required = [p for p in new if "=" not in p and not p.startswith("VAR_")]
    added = [p for p in required if p.split()[1] not in names]
    return [p for position, p in enumerate(old) if not kept(position, p)] + added


def test_every_public_name_keeps_its_signature():
    faults = {}
    for name, old in SIGNATURES.items():
        new, member = parameters(pkgutil.resolve_name(name)), name.rpartition(".")[2]
        is_operator = member.startswith("__") and member != "__init__"
        if old is None or is_operator:  # Python itself passes an operator's arguments
            continue
        if member in FORWARDERS and name.startswith("tinynet.Tensor.") and "VAR_" in new[-1]:
            continue
        if name.startswith("tinynet.Tensor."):  # the tensor is never passed by name
            old, new = old[1:], new[1:]
        if found := breaks(old, new):
            faults[name] = found
    assert faults == {}


def test_a_break_is_noticed():
    old = parameters_of("a, b=1, *, c=2")
    for harmless in ("a=0, b=1, c=2", "a, b=1, d=0, *, e=1, c=2"):
        assert not breaks(old, parameters_of(harmless))
    for harmful in ("x, b=1, c=2", "a, b=2, c=2", "a, *, b=1, c=2", "a, b=1", "a, b=1, *, c=2, d"):
        assert breaks(old, parameters_of(harmful))


def parameters_of(text):
    return parameters(eval(f"lambda {text}: 0", {"__name__": "tinynet"}))


def test_every_name_that_a_pickle_may_hold_is_found():
    for name in FACTS["pickled names"]:
        module, _, member = name.partition(":")
        found = pickle.Unpickler(io.BytesIO()).find_class(module, member)
        assert found.__name__ == member


def test_a_pickled_run_carries_on_as_it_would_have(kernels):
    run = pickle.loads((FIXTURES / "run.pickle").read_bytes())
    assert run["folded"](run["x"]).sum().item() == pytest.approx(FACTS["folded output"], rel=1e-9)
    assert losses(run, 3) == pytest.approx(FACTS["next losses"], rel=1e-6)


@pytest.fixture(scope="module")
def released_programs(tmp_path_factory):
    command = ["git", "-C", REPOSITORY, "archive", RELEASE, "examples", "docs/tutorials", "tests"]
    archive = subprocess.run(command, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs a clone that has commit {RELEASE}")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return folder


def run_in(folder, *arguments):
    environment = os.environ | {"MPLBACKEND": "agg"}
    command = [sys.executable, *arguments]
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("number", [1, 3, 4, 5, 6, 7, 8])  # 2 printed private functions
def test_a_released_tutorial_runs_unedited(released_programs, number):
    pytest.importorskip("onnxruntime")
    (script,) = released_programs.glob(f"docs/tutorials/{number}_*.py")
    run_in(released_programs, script)


@pytest.mark.slow
def test_the_released_examples_pass_their_own_tests_unedited(released_programs):
    run_in(released_programs, "-m", "pytest", "-q", "tests/test_examples.py")
