"""What each rank runs in test_distributed.py: ``python mpi_jobs.py FUNCTION [ARGUMENT ...]``."""

import copy
import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tinynet as tn
from tinynet import data, optim
from tinynet import functional as F
from tinynet import layers as nn
from tinynet.data import DataLoader, Subset, TensorDataset, random_split
from tinynet.io import mpi

if sys.argv[1:] == ["failure", "before joining"] and mpi._launched_as == "1":
    raise KeyError("no such column")

EARLY_SPLIT = random_split(range(40), [30, 10]) if sys.argv[1] == "splitting" else None

from tinynet import distributed as dist  # noqa: E402
from tinynet.train import evaluate, fit  # noqa: E402

rank, size = dist.get_rank(), dist.get_world_size()
SHARD = [slice(0, 5), slice(5, 7), slice(7, 7)][rank]  # 5, 2 and 0 rows


def close(found, expected, atol=1e-10):
    found, expected = (x.detach().cpu().numpy() for x in (found, expected))
    np.testing.assert_allclose(found, expected, rtol=0, atol=atol, equal_nan=False, strict=True)


def common(*shape, seed=0):
    """Random float64 values that are the same on every rank."""
    return tn.tensor(np.random.default_rng(seed).standard_normal(shape))


def exchanges():
    """A list that gains the description of each exchange from now on."""
    steps, agree = [], mpi._agree
    mpi._agree = lambda step: (steps.append(step), agree(step))
    return steps


def compiled():
    def trained(wrap):
        tn.manual_seed(rank)
        model = dist.DataParallel(
            nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1)).double()
        )
        optimizer = optim.Adam(model.parameters(), 0.05)

        @wrap
        def step(x):
            optimizer.zero_grad()
            with model.no_sync():
                model(x).mean().backward()
            model(x).square().mean().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()

        for _ in range(8):
            step(tn.randn(2 + rank, 3).double())
        return step, nn.utils.parameters_to_vector(model.parameters())

    step, weights = trained(tn.compile)
    assert step.tape is not None
    close(weights, trained(lambda step: step)[1])


def unequal_shards():
    def build(seed):
        tn.manual_seed(seed)
        return nn.Sequential(
            nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2),
            nn.Flatten(), nn.Linear(16, 5), nn.BatchNorm1d(5, momentum=None), nn.Tanh(),
            nn.Linear(5, 3),
        ).double()  # fmt: skip

    alone = build(0)
    model = dist.DataParallel(nn.SyncBatchNorm.convert_sync_batchnorm(build(rank)))
    optimizers = [optim.SGD(m.parameters(), lr=0.1, momentum=0.9) for m in (alone, model)]
    steps, labels = exchanges(), tn.arange(7) % 3
    for step in range(4):
        x = common(7, 2, 4, 4, seed=step) + 3
        for optimizer in optimizers:
            optimizer.zero_grad()
        F.cross_entropy(alone(x), labels).backward()
        (F.cross_entropy(model(x[SHARD]), labels[SHARD], reduction="sum") * size / 7).backward()
        for found, expected in zip(model.parameters(), alone.parameters(), strict=True):
            close(found.grad, expected.grad)
        for optimizer in optimizers:
            optimizer.step()
    for name, expected in alone.state_dict().items():
        close(model.module.state_dict()[name], expected)
    close(model.eval()(x), alone.eval()(x))
    assert len(steps) == 4 * (2 + 2 + 1), steps  # each layer once each way, and the gradients


def sync_options():
    """Masks, fused forms, other axes and second derivatives."""
    x, skip, dy = common(3, 7, 4, 3)
    mask = common(7, 4) > -0.5
    mask[5:] = False  # so one rank has rows, but no valid value
    alone = nn.BatchNorm(3, axis=-1, activation="relu", unbiased=False).double()
    alone.weight.data = common(3)
    layer = dist.DataParallel(nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(alone)))
    for valid in (None, mask):
        results = []
        for model, rows, scale in ((alone, slice(None), 1), (layer, SHARD, size)):
            model.zero_grad()
            own = x[rows].clone().requires_grad_()
            y = model(own, None if valid is None else valid[rows], skip[rows])
            (slope,) = tn.autograd.grad(y, own, dy[rows], create_graph=True)
            (((slope**2).sum() + (y**3).sum()) * scale).backward()
            results.append([y, slope, own.grad / scale])
        for whole, part in zip(*results, strict=True):
            close(part, whole[SHARD])
        for found, expected in zip(layer.parameters(), alone.parameters(), strict=True):
            close(found.grad, expected.grad)
        close(layer.module.running_var, alone.running_var)

    far = (common(7, 3) + 1e6).float()
    close(
        nn.SyncBatchNorm(3)(far[SHARD]).double(),
        nn.BatchNorm(3).double()(far.double())[SHARD],
        2e-6,
    )
    layer = nn.SyncBatchNorm(2, eps=0)
    assert layer(tn.full((1, 2), 0.1)).tolist() == [[0, 0]]  # one row on each rank is enough
    assert layer(tn.zeros(0, 2)).shape == (0, 2)
    with pytest.raises(ValueError, match="more than one value.*all ranks have 1"):
        layer(tn.zeros(int(rank == 1), 2))
    assert layer.num_batches_tracked.item() == 1


def on_gpus(emulated_kernels=None):
    if emulated_kernels:
        sys.path.append(str(Path(__file__).with_name("support")))
        from emulation import cupy

        cupy.emulator.cache, sys.modules["cupy"] = Path(emulated_kernels), cupy
    tn.set_default_device("cuda")
    assert tn.zeros(1).device.index == rank % tn.cuda.device_count()
    unequal_shards()
    sync_options()
    unused_parameters()


def collectives():
    for dtype in (tn.float16, tn.float32, tn.float64, tn.int64, tn.uint8):
        for op, expected in (("sum", 6), ("min", 1), ("max", 3)):
            x = tn.full((2, 4), rank + 1, dtype=dtype)
            dist.all_reduce(x[:, ::2].T, op)
            assert x.tolist() == [[expected, rank + 1] * 2] * 2
    assert dist.all_reduce(tn.tensor(rank + 1.0), "mean").item() == pytest.approx(2)
    assert dist.all_reduce(tn.zeros(0)).shape == (0,)
    assert dist.broadcast(tn.tensor(rank == 2), src=2).item() is True
    assert dist.broadcast((tn.arange(6).reshape(2, 3) + rank).T).tolist() == [
        [0, 3],
        [1, 4],
        [2, 5],
    ]
    # A rank's child process is no rank, although it has the same environment.
    child = "from tinynet import distributed as d; assert d.get_world_size() == 1"
    subprocess.run([sys.executable, "-c", child], check=True)


def unused_parameters():
    model = nn.ModuleList([nn.Linear(1, 1, bias=False) for _ in range(4)])
    model[1].double()
    model[3].requires_grad_(False)
    model.forward = lambda x, i: model[i](x.to(model[i].weight.dtype)).sum()
    parallel, x = dist.DataParallel(model), tn.full((1, 1), 3.0 * (rank + 1))

    def gradients():
        return [None if p.grad is None else round(p.grad.item(), 5) for p in model.parameters()]

    parallel(x, int(rank == 2)).backward()
    assert gradients() == [3, 3, None, None]
    model[3].requires_grad_()
    steps = exchanges()
    with parallel.no_sync():
        parallel(x, 3).backward()
    tn.autograd.grad(parallel(x, 0), model[0].weight)
    assert not steps and gradients() == [3, 3, None, 3 * (rank + 1)]
    dist._MESSAGE_BYTES = 4
    parallel(x, 3).backward()
    assert gradients() == [3, 3, None, 12] and len(steps) == 4


def two_wrappers():
    layer, x = nn.Linear(1, 1, bias=False), tn.full((1, 1), rank + 1.0)
    first, second = dist.DataParallel(layer), dist.DataParallel(layer)
    with second.no_sync():
        (first(x) + second(x)).backward()
    assert layer.weight.grad.item() == pytest.approx(4)


def sharded_loader():
    tn.manual_seed(rank)  # the ranks must agree on the order all the same
    for count, drop_last, sizes in [
        (12, False, [2, 2]), (14, False, [2, 2, 1]), (14, True, [2, 2]), (1, False, [1]),
        (0, False, []),
    ]:  # fmt: skip
        loader = DataLoader(list(range(count)), 2, True, drop_last=drop_last, shard=True)
        orders = []
        for _ in range(2):
            batches = [batch.tolist() for batch in loader]
            assert [len(batch) for batch in batches] == sizes and len(loader) == len(sizes)
            orders.append(sum(mpi.gather_objects("rows", sum(batches, [])), []))
            assert len(set(orders[-1])) == (12 if drop_last else count)
        assert orders[0] != orders[1] or count < 2


def sharded_samplers():
    class Stream(data.IterableDataset):
        def __iter__(self):
            return iter(range(7))

    def dealt(loader):
        """What each rank gets."""
        return mpi.gather_objects("batches", [batch.tolist() for batch in loader])

    tn.manual_seed(rank)
    samples, odd = np.arange(14), data.SubsetRandomSampler(range(1, 14, 2))
    shares = dealt(loader := DataLoader(samples, 3, sampler=odd, shard=True))
    assert np.shape(shares) == (3, len(loader), 3) and set(np.ravel(shares)) == set(odd)
    shares = dealt(DataLoader(samples, batch_sampler=[[0], [1, 2], [3], [4, 5]], shard=True))
    assert shares == [[[0], [4, 5]], [[1, 2], [0]], [[3], [1, 2]]]
    assert dealt(DataLoader(Stream(), 3, shard=True)) == [[[0, 3, 6]], [[1, 4, 0]], [[2, 5, 1]]]
    data.sharding._SENT_AT_ONCE = 4
    endless = DataLoader(samples, 2, sampler=data.RandomSampler(samples, False, 10**10), shard=True)
    assert sorted(np.ravel(dealt(itertools.islice(endless, 7)))) == sorted([*samples] * 3)
    shares = dealt(DataLoader(samples, 5, sampler=data.DistributedSampler(samples)))
    assert np.shape(shares) == (3, 1, 5) and set(np.ravel(shares)) == set(samples)


def fitting_with_samplers():
    rows = TensorDataset(common(14, 2), common(14, 1, seed=1))

    def weighted():
        own = tn.Generator().manual_seed(rank)
        sampler = data.WeightedRandomSampler(range(14), 12, generator=own)
        return DataLoader(rows, 2, sampler=sampler, shard=True)

    def distributed():
        return DataLoader(rows, 2, sampler=data.DistributedSampler(rows))

    def run(make, epochs, name, wrap=dist.DataParallel):
        tn.manual_seed(rank)
        model = wrap(nn.Linear(2, 1).double())
        optimizer, path = optim.SGD(model.parameters(), 0.1), f"{make.__name__} {name}"
        return fit(model, optimizer, F.mse_loss, make(), epochs, checkpoint=path, progress=False)

    for make in (weighted, distributed):
        run(make, 1, "resumed")
        assert run(make, 3, "resumed") == run(make, 3, "straight")
        with pytest.raises(ValueError, match="nothing averages the gradients"):
            run(make, 1, "bare", wrap=lambda model: model)


def validating():
    class Count:
        def reset(self):
            self.rows = 0

        def update(self, output, target):
            self.rows += len(target)

        def compute(self):
            return self.rows

    tn.manual_seed(0)
    model, metrics = nn.Linear(2, 1).double(), {"spread": lambda y, t: (y - t).std(), "n": Count()}
    for count in (2, 13):  # so that one rank has nothing, and that shards would repeat rows
        x, y = common(count, 2), common(count, 1, seed=1)
        rows, expected = TensorDataset(x, y), evaluate(model, F.mse_loss, x, y, metrics=metrics)
        for options in ({"shard": True}, {"sampler": data.DistributedSampler(rows)}):
            found = evaluate(model, F.mse_loss, DataLoader(rows, 2, **options), metrics=metrics)
            assert found == pytest.approx(expected, rel=1e-12) and found["n"] == count
    tn.train.measuring.MOST_BYTES = 150  # only all ranks together exceed it
    with pytest.warns(UserWarning, match="means over batches"):
        evaluate(model, F.mse_loss, DataLoader(rows, 9, shard=True), metrics=metrics)


def accumulating():
    def run(batch_size, accumulate):
        tn.manual_seed(0)
        model = dist.DataParallel(nn.Linear(2, 1).double())
        rows = TensorDataset(common(18, 2), common(18, 1, seed=1))
        loader, steps = DataLoader(rows, batch_size, shard=True), exchanges()
        options = dict(accumulate=accumulate, patience=1, best=f"best{rank}", progress=False)
        fit(model, optim.SGD(model.parameters(), 0.1), F.mse_loss, loader, 1, **options)
        assert sum("gradients" in step for step in steps) == 2
        return model.module.weight

    close(run(2, 2), run(4, 1))
    assert Path(f"best{rank}").exists() == (rank == 0)


def splitting():
    def rows(parts):
        return [part.indices for part in parts]

    unseeded = random_split(range(40), [30, 10], tn.Generator())
    tn.manual_seed(rank)
    by_rank = random_split(range(40), [0.75, 0.25])
    for parts in (EARLY_SPLIT, unseeded, by_rank):
        assert mpi.gather_objects("rows", rows(parts)) == [rows(parts)] * size
    if rank == 1:  # with a seed, one rank may split alone
        assert rows(random_split(range(40), [30, 10], tn.Generator().manual_seed(0))) == rows(
            by_rank
        )
    assert sorted(sum(rows(random_split(range(4 + rank), [0.5, 0.5])), [])) == [*range(4 + rank)]
    for dataset in (Subset(range(9), [0, rank]), range(4 + rank)):
        with pytest.raises(ValueError, match="same samples on every rank"):
            DataLoader(dataset, shard=True)


def drifting():
    class Own(optim.SGD):
        pass

    def train(model, method=optim.SGD):
        loader = DataLoader(TensorDataset(common(12, 2), common(12, 1, seed=1)), 2, shard=True)
        return fit(model, method(model.parameters(), 0.1), F.mse_loss, loader, 2, progress=False)

    def linear(outputs=1):
        tn.manual_seed(0)
        return nn.Linear(2, outputs).double()

    with pytest.raises(ValueError, match="nothing averages the gradients.*DataParallel"):
        train(model := linear())
    close(model.weight, linear().weight)
    with pytest.raises(ValueError, match="have drifted apart"):
        train(linear(), Own)
    with pytest.raises(ValueError, match="have drifted apart"):
        train(nn.Sequential(dist.DataParallel(linear(2)), linear()))
    wrapper, by_hand = dist.DataParallel(linear()), linear()
    for parameter in by_hand.parameters():
        parameter.register_hook(lambda grad: dist.all_reduce(grad.clone(), "mean"))
    assert train(by_hand)["loss"] == pytest.approx(train(wrapper.module)["loss"], rel=1e-12)


def averaging():
    smallest = 2.0**-24  # a third of it is no float16
    assert dist.all_reduce(tn.full((1,), smallest, dtype=tn.float16), "mean").item() == smallest
    model = nn.Linear(2, 3, bias=False).half()
    model.weight = nn.Parameter(tn.ones(2, 3).half().T)
    dist.DataParallel(model)(tn.full((1, 2), smallest, dtype=tn.float16)).sum().backward()
    assert model.weight.grad.tolist() == [[smallest] * 2] * 3
    assert model.weight.grad.array.strides == model.weight.array.strides
    with pytest.raises(ValueError, match="differ in the order of their layers"):
        dist.DataParallel(nn.ModuleDict({k: nn.PReLU() for k in ("ab" if rank else "ba")}))


def fitting():
    def run(epochs, name):
        tn.manual_seed(rank)
        layers = [nn.Linear(3, 8), nn.SyncBatchNorm(8), nn.Dropout(0.3), nn.Linear(8, 1)]
        model = dist.DataParallel(nn.Sequential(*layers).double())
        data = TensorDataset(common(26, 3), common(26, 1, seed=1))
        history = fit(
            model, optim.Adam(model.parameters(), 0.01), F.mse_loss,
            DataLoader(data, 4, shuffle=True, shard=True), epochs,
            progress=epochs == 1, validation=DataLoader(data, 4, shard=True),
            checkpoint=f"rank{rank}/{name}",  # as on hosts with their own disks
        )  # fmt: skip
        return history, [x.tolist() for x in model.state_dict().values()]

    straight = run(3, "straight")
    assert run(1, "resumed") != straight
    assert run(3, "resumed") == straight
    assert mpi.gather_objects("results", straight) == [straight] * size


def threads():
    Path(f"threads{rank}").write_text(str(tn.get_num_threads()))


def failure(kind):
    model = dist.DataParallel(nn.Linear(2, 2 + (kind == "other model" and rank == 1)))
    if rank == 1 and kind == "exception":
        raise KeyError("no such column")
    if rank == 1 and kind == "exit":
        sys.exit("out of data")
    if kind == "other shape":
        dist.all_reduce(tn.zeros(1 + rank))
    for _ in range(1 + (kind == "extra step" and rank == 1)):
        model(tn.ones(1, 2)).sum().backward()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
    Path(f"finished{rank}").touch()
