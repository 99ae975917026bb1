"""The tools that run a model pass a dict or a list of tensors to it as it is."""

import pytest

import tinynet as tn
from tinynet import layers as nn

each_container = pytest.mark.parametrize("keys", [(0, 1), ("a", "b")])


class Difference(nn.Sequential):
    def __init__(self, keys):
        super().__init__(nn.Linear(3, 4), nn.BatchNorm1d(4))
        self.keys = keys

    def example(self):
        parts = [tn.randn(6, 3), tn.randn(6, 3)]
        return parts if self.keys[0] == 0 else dict(zip(self.keys, parts, strict=True))

    def forward(self, parts):
        assert isinstance(parts, list | dict)
        return super().forward(parts[self.keys[0]] - parts[self.keys[1]])


@each_container
def test_folding_and_the_summary(keys):
    model = Difference(keys)
    model(model.example())
    folded, x = nn.fold_batch_norm(model, model.example()), model.example()
    assert list(folded.state_dict()) == ["0.weight", "0.bias"]
    assert tn.allclose(folded(x), model.eval()(x), atol=1e-5)
    assert "BatchNorm1d  (6, 4)" in tn.summary(model, x)


@pytest.mark.parametrize("as_batches", [lambda x: x, lambda x: [x]])
def test_a_dict_is_a_batch(as_batches):
    model = Difference(("a", "b"))
    x = model.example()
    nn.update_batch_norm(model, as_batches(x))
    assert tn.allclose(model[1].running_mean, model[0](x["a"] - x["b"]).mean(0), atol=1e-6)
    assert tn.equal(tn.train.predict(model, as_batches(x)), model.eval()(x))


def test_a_dict_that_the_model_refuses_gets_advice():
    with pytest.raises(TypeError, match="update_batch_norm: .*dict.*pass forward="):
        nn.update_batch_norm(nn.BatchNorm1d(3), [{"image": tn.ones(2, 3)}])
