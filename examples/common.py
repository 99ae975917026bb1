"""What the examples share: the command line, image data, the training loop and the pictures."""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from tqdm import tqdm

import tinynet as tn
from tinynet.data import TensorDataset
from tinynet.vision.datasets import FashionMNIST

DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, but got {text}")
    return int(text)


def parse_arguments(description, epochs):
    """Read the command line, seed the random numbers and choose the device.

    `epochs` is the default number of epochs: for an example on images, one for each data set.
    """
    parser = argparse.ArgumentParser(description=description)
    if isinstance(epochs, dict):
        parser.add_argument("--data", choices=epochs, default="digits", help="default: digits")
        parser.add_argument("--data-dir", help="a folder that holds Fashion-MNIST's IDX files")
        default = ", ".join(f"{count} on {name}" for name, count in epochs.items())
    else:
        default = epochs
    parser.add_argument("--epochs", type=positive, help=f"default: {default}")
    parser.add_argument("--device", default="cpu", help="cpu (the default), cuda, cuda:1, ...")
    parser.add_argument("--seed", type=int, default=0, help="default: 0")
    args = parser.parse_args()
    if isinstance(epochs, dict):
        if args.data_dir and args.data == "digits":
            parser.error("--data-dir goes with --data fashion-mnist")
        epochs = epochs[args.data]
    args.epochs = args.epochs or epochs
    try:
        tn.manual_seed(args.seed)
        tn.set_default_device(args.device)
    except (RuntimeError, ValueError) as error:
        parser.error(str(error))
    return args


def fashion_mnist(folder=None):
    """The training and test sets: from `folder`, else from Debian's package, else downloaded."""
    download = False
    if folder is None:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        folder = DEBIAN_FOLDER if DEBIAN_FOLDER.is_dir() else cache / "tinynet" / "fashion-mnist"
        download = not (folder / "t10k-labels-idx1-ubyte.gz").exists()
    try:
        return [FashionMNIST(folder, train, download=download) for train in (True, False)]
    except RuntimeError as error:
        sys.exit(
            f"{error}\nInstall Debian's dataset-fashion-mnist, or get the four IDX files from "
            "https://github.com/zalandoresearch/fashion-mnist and name their folder with "
            "--data-dir."
        )


def load_images(data, data_dir=None):
    """Training and held-out sets of (N, 1, H, W) images between 0 and 1, and the class names."""
    if data == "digits":
        from sklearn.datasets import load_digits

        digits = load_digits()
        order = np.random.default_rng(0).permutation(len(digits.target))  # one split for all seeds
        parts = [(digits.images[i] / 16, digits.target[i]) for i in (order[360:], order[:360])]
        classes = list("0123456789")
    else:
        parts = [(part.data / 255, part.targets) for part in fashion_mnist(data_dir)]
        classes = FashionMNIST.classes
    train_set, test_set = (
        TensorDataset(tn.tensor(x[:, None], dtype=tn.float32), tn.tensor(y, dtype=tn.int64))
        for x, y in parts
    )
    return train_set, test_set, classes


def train(model, loss_of, loader, optimizer, schedule, epochs, score):
    """Minimise ``loss_of(*batch)``. Returns each step's loss, and ``score()`` after each epoch."""
    losses, scores = [], []
    with tqdm(total=epochs * len(loader), unit="step") as bar:
        for epoch in range(1, epochs + 1):
            model.train()
            for batch in loader:
                optimizer.zero_grad()
                loss = loss_of(*batch)
                loss.backward()
                optimizer.step()
                schedule.step()
                losses.append(loss.item())
                bar.set_postfix_str(f"epoch {epoch}, loss {losses[-1]:.3f}", refresh=False)
                bar.update()
            model.eval()
            with tn.no_grad():
                scores.append(score())
    return losses, scores


@tn.no_grad()
def predict(model, inputs):
    """The most likely class of each input."""
    return tn.cat([model(batch).argmax(1) for batch in inputs.split(250)])


def accuracy(model, dataset):
    inputs, labels = dataset.tensors
    return (predict(model, inputs) == labels).float().mean().item()


def learning_curves(losses, scores, score_name):
    """A figure with the two curves on its left, and the empty panel on its right."""
    figure = Figure(figsize=(11, 5), layout="constrained")
    curves, panel = figure.subfigures(1, 2, width_ratios=(2, 3))
    top, bottom = curves.subplots(2, sharex=True)
    top.semilogy(np.linspace(0, len(scores), len(losses)), losses, linewidth=0.7)
    top.set(ylabel="training loss")
    bottom.plot(range(1, len(scores) + 1), scores, ".-", color="tab:orange")
    bottom.set(xlabel="epoch", ylabel=f"held-out {score_name}")
    return figure, panel


def show_predictions(panel, model, test_set, classes):
    """The first held-out images, and in the last row the first mistakes among the rest."""
    images, labels = (x.cpu().numpy() for x in test_set.tensors)
    guesses = predict(model, test_set.tensors[0]).cpu().numpy()
    mistakes = 18 + np.flatnonzero(guesses[18:] != labels[18:])
    grid = panel.subplots(4, 6)
    for axes in grid.flat:
        axes.set_axis_off()
    for axes, row in zip(grid.flat, [*range(18), *mistakes], strict=False):
        guess, label = classes[guesses[row]], classes[labels[row]]
        title, color = (guess, "black") if guess == label else (f"{guess},\nnot {label}", "tab:red")
        axes.imshow(images[row, 0], cmap="gray_r")
        axes.set_title(title, color=color, fontsize=8)
    panel.suptitle("Predictions on held-out images; the last row picks out mistakes")


def save(figure):
    """Write `figure` to the current folder, named after the running script."""
    path = Path(sys.argv[0]).with_suffix(".png").name
    figure.savefig(path, dpi=110)
    print(f"wrote {path}")
