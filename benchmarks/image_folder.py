"""Time one epoch over a folder of JPEG photos: how much is loading, and how much is training.

The folder is made from scikit-learn's two photos, at ImageNet's usual 500 by 375 pixels, unless
--folder names one. PyTorch joins in where torchvision is installed. Each library runs in a process
of its own, and they take turns.
"""

import argparse
import importlib
import importlib.util
import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

BATCH = 32
SIDES = {"resnet18": 224, "conv_net": 64}


def make_folder(folder, count):
    from PIL import Image
    from sklearn.datasets import load_sample_images

    photos, chance = load_sample_images().images, np.random.default_rng(0)
    for index in range(count):
        top, left = chance.integers((52, 140))
        path = Path(folder, str(index % 2), f"{index}.jpg")
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(photos[index % 2][top : top + 375, left : left + 500]).save(
            path, quality=90
        )


def conv_net(nn, classes):
    """The size of net that is trained from scratch on a CPU."""
    layers = []
    for before, after in [(3, 32), (32, 64), (64, 128)]:
        layers += [nn.Conv2d(before, after, 3, padding=1, bias=False), nn.BatchNorm2d(after)]
        layers += [nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(128 * 8 * 8, classes))


@cache
def program(contender, net, folder, threads):
    """The library, the loader, the model and its optimizer."""
    is_torch = contender.startswith("PyTorch")
    library = importlib.import_module("torch" if is_torch else "tinynet")
    vision = importlib.import_module("torchvision" if is_torch else "tinynet.vision")
    library.set_num_threads(threads)
    T = vision.transforms
    steps = [T.RandomResizedCrop(SIDES[net]), T.RandomHorizontalFlip(), T.ToTensor()]
    steps.append(T.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))
    images = vision.datasets.ImageFolder(folder, T.Compose(steps))
    classes = len(images.classes)
    model = (
        vision.models.resnet18(num_classes=classes)
        if net == "resnet18"
        else conv_net(library.nn, classes)
    )
    options = {}
    if is_torch:
        model = model.to(memory_format=library.channels_last)
        if "workers" in contender:
            options = dict(num_workers=threads, multiprocessing_context="fork")
    elif "singly" in contender:
        images = OneByOne(images)
    loader = library.utils.data.DataLoader(images, BATCH, shuffle=True, **options)
    return library, loader, model, library.optim.SGD(model.parameters(), 0.001, momentum=0.9)


class OneByOne:
    """Hides a data set's way of making whole batches."""

    def __init__(self, images):
        self.images = images

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        return self.images[index]


def epoch(*setup):
    """The seconds spent waiting for batches, and those spent training on them."""
    library, loader, model, optimizer = program(*setup)
    training, start = 0, time.perf_counter()
    for images, labels in loader:
        arrived = time.perf_counter()
        optimizer.zero_grad()
        library.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
        training += time.perf_counter() - arrived
    loading = time.perf_counter() - start - training
    time.sleep(0.15)  # idle threads spin for a while, and would slow the next contender
    return loading, training


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--net", choices=SIDES, default="conv_net")
    parser.add_argument("--folder", help="one of your own, with a folder for each class")
    parser.add_argument("--images", type=int, default=512, help="in the folder that is made")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    contenders = ["tinynet", "tinynet, loading singly"]
    if importlib.util.find_spec("torchvision"):
        contenders += ["PyTorch", "PyTorch with workers"]
    spawn = multiprocessing.get_context("spawn")
    workers = {name: ProcessPoolExecutor(1, spawn) for name in contenders}
    times = {name: [] for name in contenders}
    with tempfile.TemporaryDirectory() as folder:
        if args.folder is None:
            make_folder(folder, args.images)
        for _ in range(1 + args.rounds):  # the first warms up
            for name, worker in workers.items():
                setup = name, args.net, args.folder or folder, args.threads
                times[name].append(worker.submit(epoch, *setup).result())
    print(f"{args.net}, {args.threads} threads: seconds, the median of {args.rounds} epochs")
    print(f"{'':26}{'loading':>9}{'training':>9}{'epoch':>9}")
    for name, (_, *rounds) in times.items():
        columns = [*zip(*rounds, strict=True), map(sum, rounds)]
        print(f"{name:26}" + "".join(f"{statistics.median(column):9.2f}" for column in columns))
        workers[name].shutdown()


if __name__ == "__main__":
    main()
