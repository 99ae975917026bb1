"""Transforms that are made of other transforms."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinynet.vision.transforms.base import Sometimes, chance

Step = Callable[[Any], Any]


class Compose:
    """Apply `transforms` one after another. Any function of an image may be among them.

    >>> from tinynet.vision import transforms as T
    >>> prepare = T.Compose([T.ToTensor(), T.Normalize([0.5], [0.5])])
    >>> prepare(np.array([[0, 255]], np.uint8))
    tensor([[[-1.,  1.]]])
    """

    def __init__(self, transforms: Sequence[Step]) -> None:
        self.transforms = transforms

    def __call__(self, img: Any) -> Any:
        for transform in self.transforms:
            img = transform(img)
        return img

    def __repr__(self) -> str:
        return type(self).__name__ + "(" + "".join(f"\n    {t}" for t in self.transforms) + "\n)"


class RandomOrder(Compose):
    """Apply all of `transforms`, in a random order.

    >>> tn.vision.transforms.RandomOrder([abs, round])(-1.2)
    1
    """

    def __call__(self, img: Any) -> Any:
        for index in chance().permutation(len(self.transforms)).tolist():
            img = self.transforms[index](img)
        return img


class RandomChoice(Compose):
    """Apply one of `transforms`, drawn with the weights `p`, or evenly.

    >>> tn.vision.transforms.RandomChoice([abs, round], p=[1, 0])(-1.2)
    1.2
    """

    def __init__(self, transforms: Sequence[Step], p: Sequence[float] | None = None) -> None:
        if p is not None and (len(p) != len(transforms) or min(p) < 0 or not any(p)):
            raise ValueError(f"RandomChoice: p must be {len(transforms)} weights, but is {p}")
        self.transforms, self.p = transforms, p

    def __call__(self, *args: Any) -> Any:
        chances = None if self.p is None else np.divide(self.p, sum(self.p))
        return self.transforms[chance().choice(len(self.transforms), p=chances)](*args)


class RandomApply(Sometimes):
    """With probability `p`, apply all of `transforms`; otherwise none.

    >>> tn.vision.transforms.RandomApply([abs], p=0)(-1.2)
    -1.2
    """

    def __init__(self, transforms: Sequence[Step], p: float = 0.5) -> None:
        super().__init__(p)
        self.transforms = transforms

    def forward(self, img: Any) -> Any:
        return Compose(self.transforms)(img) if chance().random() < self.p else img


class Lambda:
    """A function as a transform.

    >>> tn.vision.transforms.Lambda(lambda x: x.flatten())(tn.zeros(1, 2, 2)).shape
    (4,)
    """

    def __init__(self, lambd: Step) -> None:
        if not callable(lambd):
            raise TypeError(f"Lambda: expected a function, but got {type(lambd).__name__}")
        self.lambd = lambd

    def __call__(self, img: Any) -> Any:
        return self.lambd(img)

    def __repr__(self) -> str:
        return "Lambda()"
