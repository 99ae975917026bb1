"""The record of a run, epoch by epoch."""

import os
from typing import Any

from tinynet.io.paths import Path


class History(dict[str, list[float]]):
    """What :func:`fit` returns: a dict of lists, each with one value for each epoch.

    The keys are "loss", "lr" and the name of each metric. Those of the validation data start with
    ``val_``.

    >>> history = tn.train.History(loss=[0.9, 0.4], val_loss=[1.0, 0.6])
    >>> history["val_loss"][-1]
    0.6
    """

    def plot(self, path: Path | None = None) -> Any:
        """Draw the curves with Matplotlib and return the figure, after saving it to any `path`.

        >>> figure = tn.train.History(loss=[0.9, 0.4], val_loss=[1.0, 0.6]).plot("curves.png")
        >>> [panel.get_title() for panel in figure.axes]
        ['loss']
        """
        from matplotlib import pyplot
        from matplotlib.ticker import MaxNLocator

        names = [name for name in self if not name.startswith("val_")]
        figure, panels = pyplot.subplots(
            1, len(names), figsize=(3.5 * len(names), 3), squeeze=False, layout="constrained"
        )
        for name, panel in zip(names, panels[0], strict=True):
            for key, label in ((name, "training"), (f"val_{name}", "validation")):
                if key in self:
                    panel.plot(range(1, len(self[key]) + 1), self[key], ".-", label=label)
            panel.set(title=name, xlabel="epoch")
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
            if f"val_{name}" in self:
                panel.legend()
        if path is not None:
            figure.savefig(
                os.path.expanduser(path) if isinstance(path, str | os.PathLike) else path
            )
        return figure
