"""Making sure that a resumed run is on the schedule that its script asks for."""

from typing import Any

from tinynet.optim import lr_scheduler

# What a scheduler's state has besides its settings. The saved rate replaces the script's.
_POSITION = {
    "last_epoch", "best", "num_bad_epochs", "cooldown_counter", "T_cur", "T_i", "base_lrs",
    "_settings",
}  # fmt: skip


def is_known(scheduler: Any) -> bool:
    """Whether all of its state is ours, so that what is not in `_POSITION` is a setting."""
    if not type(scheduler).__module__.startswith(lr_scheduler.__name__):
        return False
    state = scheduler.state_dict()
    holds_object = "lr_lambdas" in state or state.get("_scale_fn_custom") is not None
    return not holds_object and all(map(is_known, getattr(scheduler, "_schedulers", ())))


def check_same(scheduler: Any, every: str, checkpoint: dict[str, Any], first: Any) -> None:
    """Raise if the checkpoint's scheduler, whose state began as any `first`, had other settings."""
    name, own, saved = type(scheduler).__name__, scheduler.state_dict(), checkpoint["scheduler"]
    first = first or (saved if is_known(scheduler) else {})
    is_new = own.get("last_epoch") == first.get("last_epoch")
    ours, latest = _settings(own), _settings(saved)
    differences = [
        f"{key}={value}, not {ours.get(key)}"
        for key, value in _settings(first).items()
        # A scheduler that has been used may have moved the same attributes as the saved one.
        if ours.get(key) != value and (is_new or latest.get(key) == value)
    ]
    counts = {"epoch": checkpoint["epoch"], "batch": checkpoint["step"]}
    other = "batch" if every == "epoch" else "epoch"
    if own.get("last_epoch") == 0 and saved.get("last_epoch") == counts[other] != counts[every]:
        differences.append(f"schedule_every={other!r}, not {every!r}")
    if differences:
        raise ValueError(f"its schedule differs from this {name}: it has {'; '.join(differences)}")


def _settings(state: Any, path: str = "") -> dict[str, Any]:
    """The values in a state that are no part of its position, by dotted name."""
    if isinstance(state, list | tuple) and any(isinstance(item, dict) for item in state):
        state = dict(enumerate(state))
    if not isinstance(state, dict):
        return {path.lstrip("."): _plain(state)}
    found: dict[str, Any] = {}
    for key, value in state.items():
        if key not in _POSITION:
            found |= _settings(value, f"{path}.{key}")
    return found


def _plain(value: Any) -> Any:
    """A form of `value` that == can compare."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if value == value else "nan"


def follow_the_script(scheduler: Any) -> None:
    """A checkpoint cannot hold a LambdaLR's functions, so take the next rate from the script's."""
    if isinstance(scheduler, lr_scheduler.LambdaLR) and is_known(scheduler):
        rates = scheduler.get_lr()
        if rates == scheduler.get_lr():  # a random one has already drawn the saved rate
            for group, rate in zip(scheduler.optimizer.param_groups, rates, strict=False):
                group["lr"] = rate
