"""Where loaded tensors go: the forms of ``map_location``."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from tinynet.core import devices
from tinynet.core.devices import DeviceLike
from tinynet.core.dtypes import Array
from tinynet.core.tensor import Tensor, wrap

MapLocation: TypeAlias = DeviceLike | Mapping[Any, DeviceLike] | Callable[[Tensor, str], Any]
Placer: TypeAlias = Callable[[Array, str], Tensor]  # of values, and the device that they were on


def placer(map_location: MapLocation) -> Placer:
    if isinstance(map_location, DeviceLike):
        place = devices.resolve(map_location)
        return lambda values, location: wrap(devices.transfer(values, place))
    if isinstance(map_location, Mapping):
        moves = {str(old): placer(new) for old, new in map_location.items()}
        return lambda values, location: moves.get(location, placer(None))(values, location)
    if not callable(map_location):
        raise TypeError(
            f"load: map_location must be a device, a dict or a function, but got {map_location!r}"
        )

    def by_function(values: Array, location: str) -> Tensor:
        moved = map_location(wrap(values), location)
        if moved is None:
            return placer(None)(values, location)
        if not isinstance(moved, Tensor) or moved.shape != values.shape:
            raise TypeError("load: map_location must return the tensor that it is given, moved")
        return moved

    return by_function
