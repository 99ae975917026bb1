"""The library is imported when it is first needed, and nothing else shows it."""

import subprocess
import sys


def run(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_importing_tinynet_leaves_the_library_for_later():
    run("""
import sys, tinynet as tn
import tinynet.functional as F
from tinynet import Tensor
later = ["layers", "optim", "data", "io", "debug", "ops.losses", "ops.special", "ops.rounding"]
assert not [name for name in later if f"tinynet.{name}" in sys.modules]
assert (7 // tn.tensor([2.0])).tolist() == [3.0] and "tinynet.ops.special" not in sys.modules
""")


def test_every_name_is_listed_before_its_family_is_imported_and_works_after():
    run("""
import tinynet as tn
owners = (tn, tn.functional, tn.Tensor)
public = lambda: [{name for name in dir(x) if not name.startswith("_")} for x in owners]
before = public()
for owner, names in zip(owners, before):
    for name in names:
        getattr(owner, name)
tn.ops.import_all()
for namespace, names in zip(("tn", "F", "Tensor"), before):
    exports = tn.autograd.declaring.EXPORTS[namespace]
    assert {name for name in exports if not name.startswith("_")} <= names
""")


def test_the_dict_of_a_module_has_the_names_that_wait():
    run("""
import tinynet as tn
assert tn.functional.__dict__["gelu"] is tn.functional.gelu
assert {"einsum", "linalg", "load", "where"} <= vars(tn).keys()
""")


def test_a_users_method_outlasts_the_import_of_ours():
    run("""
import tinynet as tn

@tn.autograd.op(method=True)
def floor(input):
    return "mine"

tn.ones(1).ceil()
assert tn.ones(1).floor() == "mine" and tn.floor(tn.tensor(1.5)) == 1
""")


def test_threads_may_be_first_to_use_a_family_together():
    run("""
import sys, tinynet as tn
from concurrent.futures import ThreadPoolExecutor
sys.setswitchinterval(1e-6)
x = tn.eye(3)
with ThreadPoolExecutor(8) as pool:
    for name in ("det", "cumsum", "median", "triu", "lgamma", "norm"):
        use = lambda _: getattr(x, name)(*[0] * (name == "cumsum")).tolist()
        assert len({str(result) for result in pool.map(use, range(8))}) == 1
""")
