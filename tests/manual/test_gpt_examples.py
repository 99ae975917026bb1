"""The small GPT learns, and the published GPT-2 gives PyTorch's logits, with its cache too."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import tinynet as tn

pytestmark = pytest.mark.slow
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def example():
    pytest.importorskip("huggingface_hub")
    return runpy.run_path(str(EXAMPLES / "pretrained_gpt2.py"))


def pytorch_logits(path, ids):
    """Written from the file's keys alone, so that it shares no mistake with the example."""
    torch = pytest.importorskip("torch")
    stored, F = pytest.importorskip("safetensors.torch").load_file(path), torch.nn.functional
    state = {key.removeprefix("transformer."): value for key, value in stored.items()}

    def norm(x, name):
        return F.layer_norm(x, (768,), state[f"{name}.weight"], state[f"{name}.bias"])

    def dense(x, name):
        return x @ state[f"{name}.weight"] + state[f"{name}.bias"]

    x, length = state["wte.weight"][torch.tensor(ids)], ids.shape[1]
    x = x + state["wpe.weight"][:length]
    for block in (f"h.{number}" for number in range(6)):
        parts = dense(norm(x, f"{block}.ln_1"), f"{block}.attn.c_attn").split(768, 2)
        q, k, v = (part.view(len(x), length, 12, 64) for part in parts)
        is_ahead = state[f"{block}.attn.bias"][:, :, :length, :length] == 0
        scores = torch.einsum("nqhd,nkhd->nhqk", q, k).masked_fill(is_ahead, -np.inf) / 8
        heads = torch.einsum("nhqk,nkhd->nqhd", scores.softmax(3), v)
        x = x + dense(heads.flatten(2), f"{block}.attn.c_proj")
        hidden = dense(norm(x, f"{block}.ln_2"), f"{block}.mlp.c_fc")
        x = x + dense(F.gelu(hidden, approximate="tanh"), f"{block}.mlp.c_proj")
    return (norm(x, "ln_f") @ state["wte.weight"].T).numpy()


@tn.no_grad()
def test_logits_match_pytorch_at_once_and_from_the_cache(example):
    path = example["download"]("model.safetensors")
    model = example["GPT2"]().load_published(tn.load(path))
    ids = np.random.default_rng(0).integers(0, 5000, (2, 110))
    expected = pytorch_logits(path, ids)
    for starts in ([0], [0, 70, 107, 108, 109]):
        cache, pieces = model.new_cache(2, 110), np.split(ids, starts[1:], 1)
        features = [model(tn.tensor(x), cache, at) for x, at in zip(pieces, starts, strict=True)]
        found = model.logits(tn.cat(features, 1)).numpy()
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-3)


def test_the_published_model_continues_a_text(example, monkeypatch, capsys):
    pytest.importorskip("tokenizers")
    arguments = ["Monday, Tuesday, Wednesday,", "--tokens", "3", "--top-k", "1"]
    monkeypatch.setattr(sys, "argv", ["pretrained_gpt2", *arguments])
    example["main"]()
    assert capsys.readouterr().out.startswith("Monday, Tuesday, Wednesday, Thursday, Friday\n")


def test_the_small_gpt_learns_and_draws(monkeypatch, tmp_path, capsys):
    pytest.importorskip("matplotlib")
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["small_gpt", "--epochs", "2"])
    runpy.run_path(str(EXAMPLES / "small_gpt.py"), run_name="__main__")
    # Pairs of characters alone give about 11. Under 2, the net has seen the answers.
    assert 2 < float(re.search(r"held-out .*?: ([\d.]+)", capsys.readouterr().out)[1]) < 8
    assert (tmp_path / "small_gpt.png").exists()
