"""How a module is put into words: its settings, and its place in a model when it fails."""

import inspect
from traceback import walk_tb
from typing import Any

_PLACE = "\nThis was in the layer "
_PLAIN = int | float | str | tuple | None


def changed_settings(kind: type[Any], settings: dict[str, Any]) -> str:
    """Those `settings` that are arguments of `kind`, where they differ from its defaults."""
    defaults: dict[str, Any] = {}
    for base in kind.__mro__:
        parameters = inspect.signature(base.__init__).parameters.values()  # type: ignore[misc]
        defaults |= {p.name: p.default for p in parameters if p.name not in defaults}
        if all(p.kind is not p.VAR_KEYWORD for p in parameters):  # or they are passed on
            break
    shown = []
    for name, default in defaults.items():
        if not isinstance(value := settings.get(name, ...), _PLAIN):
            continue
        if value is None and default is True:  # a bias that was not wanted, or went with the weight
            value = not settings.get("affine", settings.get("elementwise_affine", True))
        is_repeated = isinstance(value, tuple) and set(map(repr, value)) == {repr(default)}
        if not (is_repeated or isinstance(default, _PLAIN) and value == default):
            shown.append(f"{name}={value!r}")
    return ", ".join(shown)


def name_the_layer(error: Exception, model: Any) -> None:
    """Add to the message which layer of `model` it came from. An outer model has the last word."""
    if len(error.args) != 1 or not isinstance(error.args[0], str):
        return
    paths = {id(layer): path for path, layer in model.named_modules() if path}
    # Fused layers are never called, so it takes the traceback to find them.
    owners = [frame.f_locals.get("self") for frame, _ in walk_tb(error.__traceback__)]
    if layers := [owner for owner in owners if id(owner) in paths]:
        place = f"{paths[id(layers[-1])]!r} ({type(layers[-1]).__name__}) of {type(model).__name__}"
        error.args = (f"{error.args[0].partition(_PLACE)[0]}{_PLACE}{place}.",)
