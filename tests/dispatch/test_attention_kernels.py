"""What the attention kernels promise, at sizes that span several blocks."""

import numpy as np
import pytest
from growth import peak_bytes

import tinynet as tn
from tinynet import dispatch


def operands(heads, queries, keys, features=5, outputs=19, dtype=np.float64):
    """A query, key, value and upstream gradient."""
    random = np.random.default_rng(0)
    sizes = (queries, features), (keys, features), (keys, outputs), (queries, outputs)
    return [random.standard_normal((heads, *size)).astype(dtype) for size in sizes]


def both_passes(q, k, v, dy, mask_grad=False, **options):
    """On the default device, from arrays on the CPU and back to there."""
    q, k, v, dy = (tn.tensor(x).array for x in (q, k, v, dy))
    if "mask" in options:
        options["mask"] = tn.tensor(options["mask"]).array
    y, statistics = dispatch.attention(q, k, v, **options)
    found = dispatch.attention_backward(dy, y, statistics, q, k, v, **options, mask_grad=mask_grad)
    return [dispatch.transfer(x, tn.device("cpu")) for x in (y, *found[: 3 + mask_grad])]


def with_stored_scores(q, k, v, dy, terms, scale, kept):
    scores = q @ k.mT * scale + terms
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    weights /= weights.sum(-1, keepdims=True)
    dweights = dy @ v.mT * kept
    ds = weights * (dweights - (weights * dweights).sum(-1, keepdims=True))
    return [weights * kept @ v, ds @ k * scale, ds.mT @ q * scale, (weights * kept).mT @ dy, ds]


@pytest.mark.parametrize(
    "sizes", [(1, 333, 205), (9, 67, 193), (3, 1, 101), (2, 1500, 400), (2, 129, 130, 21, 80)]
)
@pytest.mark.parametrize(("is_causal", "p"), [(False, 0), (True, 0.25)])
def test_blocks_give_what_stored_scores_do(device, full_size, sizes, is_causal, p):
    sizes = sizes if full_size else tuple(min(size, 333) for size in sizes)
    arrays, mask = operands(*sizes), np.random.default_rng(1).normal(size=sizes[1:3])
    terms = np.where(np.tri(*sizes[1:3]) + (not is_causal), mask, -np.inf)
    expected = with_stored_scores(*arrays, terms, 0.4, dispatch.dropout(np.ones(sizes[:3]), p, 5))
    found = both_passes(*arrays, True, mask=mask, is_causal=is_causal, scale=0.4, p=p, seed=5)
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=0, atol=1e-12)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("kind", ["bool", "float", "causal"])
@pytest.mark.parametrize("spoiled", [[0], [1], [2], [0, 1, 2]])
def test_what_is_hidden_changes_nothing(device, bad, kind, spoiled):
    arrays, is_seen = operands(2, 70, 130), np.ones((70, 130), bool)
    is_seen[:, 71] = is_seen[9] = False
    mask = {"bool": is_seen, "float": np.where(is_seen, 0.5, -np.inf), "causal": is_seen[:, :1]}
    options = {"mask": mask[kind], "is_causal": kind == "causal"}
    expected = both_passes(*arrays, **options)
    for i in spoiled:
        arrays[i][:, 71 if i else 9, 1] = bad
    found = both_passes(*arrays, **options)
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=0, atol=0, equal_nan=False)
    y, dq, dk, dv = found
    assert not (y[:, 9].any() or dq[:, 9].any() or dk[:, 71].any() or dv[:, 71].any())


@pytest.mark.parametrize("spoiled", [1, 2])
def test_a_nan_reaches_just_the_queries_that_see_it(device, spoiled):
    arrays = operands(1, 100, 100)
    arrays[spoiled][0, 70, -5] = np.nan  # in a value, this is beyond the keys' width
    for result in both_passes(*arrays, is_causal=True)[:2]:
        assert np.isnan(result[0]).any(1).tolist() == [False] * 70 + [True] * 30


def test_a_huge_finite_mask_on_every_key_leaves_weights_that_add_up_to_one(device):
    q, k, v, dy = operands(1, 3, 100, dtype=np.float32)
    y, _, _, dv = both_passes(q, k, v, dy, mask=np.full(100, np.finfo("f4").min))
    np.testing.assert_allclose(y[0, 0], v[0].mean(0), atol=1e-6)
    np.testing.assert_allclose(dv[0, 0], dy[0].sum(0) / 100, atol=1e-7)


@pytest.mark.parametrize("heads", [1, 9])
def test_the_bits_do_not_depend_on_the_threads(kernels, heads):
    arrays, results, threads = operands(heads, 300, 300, dtype=np.float32), [], tn.get_num_threads()
    for count in (1, 3):
        tn.set_num_threads(count)
        results.append([x.tobytes() for x in both_passes(*arrays, is_causal=True, p=0.1)])
    tn.set_num_threads(threads)
    assert results[0] == results[1]


@pytest.mark.parametrize("kernels", ["portable"], indirect=True)
def test_the_portable_version_holds_one_block_of_scores_at_a_time(kernels):
    arrays = operands(1, 4096, 4096, 4, 4, np.float32)
    all_scores = 4096 * 4096 * 4
    assert peak_bytes(lambda: both_passes(*arrays, is_causal=True)) < all_scores / 2
