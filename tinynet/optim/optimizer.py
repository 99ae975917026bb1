"""What all optimizers share: parameter groups, state, and the step's outline."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from tinynet.core.capture import live
from tinynet.core.modes import enable_grad
from tinynet.core.tensor import Tensor
from tinynet.optim.state import copied

Group = dict[str, Any]


class Optimizer:
    """The base of the optimizers. A subclass overrides :meth:`step`, or just :meth:`update`.

    `params` lists tensors, or groups: dicts that hold ``"params"`` and settings of their own.
    `defaults` has the settings that a group does not give. The groups are kept in
    ``param_groups``, where settings may be changed between steps, and ``state[parameter]`` is a
    dict for whatever the method remembers. What belongs to no parameter goes in ``state["name"]``.
    Those are saved, and other attributes are not.

    >>> class SignDescent(optim.Optimizer):
    ...     def __init__(self, params, lr):
    ...         super().__init__(params, {"lr": lr})
    ...     def update(self, group, parameters):
    ...         for p in parameters:
    ...             p.data.sub_(p.grad.sign(), alpha=group["lr"])
    >>> p = nn.Parameter(tn.ones(()))
    >>> (2 * p).backward()
    >>> SignDescent([p], lr=0.25).step()
    >>> p.item()
    0.75
    """

    # All parameters, kept only through a run of add_param_group: groups may be edited by hand.
    _added: set[Tensor] | None = None

    def __init__(self, params: Iterable[Any], defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor | set) or not isinstance(params, Iterable):
            raise TypeError(
                f"{type(self).__name__}: expected a list of tensors, such as model.parameters(), "
                f"but got {type(params).__name__}"
            )
        self.defaults = defaults
        self.state: dict[Any, Any] = defaultdict(dict)
        self.param_groups: list[Group] = []
        listed = list(params)
        if not listed:
            raise ValueError(f"{type(self).__name__}: the list of parameters is empty")
        groups = listed if isinstance(listed[0], dict) else [{"params": listed}]
        for group in groups:
            self.add_param_group(group)
        self._added = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "step" in vars(cls):
            cls.step = live(cls.step)  # type: ignore[method-assign]

    def add_param_group(self, param_group: Group) -> None:
        """Optimize more parameters, with settings that override the defaults.

        >>> optimizer = optim.SGD(nn.Linear(4, 4).parameters(), lr=0.1)
        >>> optimizer.add_param_group({"params": nn.Linear(4, 2).parameters(), "lr": 0.01})
        >>> [group["lr"] for group in optimizer.param_groups]
        [0.1, 0.01]
        """
        name, given = type(self).__name__, param_group["params"]
        if isinstance(given, set):
            raise TypeError(f"{name}: parameters need a fixed order, but got a set")
        params = [given] if isinstance(given, Tensor) else list(given)
        for parameter in params:
            if not isinstance(parameter, Tensor):
                raise TypeError(f"{name}: expected Tensors, but got {type(parameter).__name__}")
            if not parameter.is_leaf:
                raise ValueError(f"{name}: expected leaves, but one comes from {parameter.grad_fn}")
        if self._added is None or not self._added.isdisjoint(params):
            self._added = set(self._parameters())
        if len(set(params) - self._added) != len(params):
            raise ValueError(f"{name}: each parameter may be listed only once")
        group = self.defaults | param_group | {"params": params}
        self.check(group)
        self.param_groups.append(group)
        self._added.update(params)

    def _parameters(self) -> list[Tensor]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def check(self, group: Group) -> None:
        """Raise if a group's settings are not allowed. It runs when a group is added or loaded.

        >>> optimizer = optim.SGD(nn.Linear(4, 2).parameters())
        >>> optimizer.check(optimizer.defaults | {"lr": -1})
        Traceback (most recent call last):
        ValueError: SGD: lr must not be negative, but got -1
        """

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Set every parameter's gradient to None, or without `set_to_none` fill it with zeros.

        ``backward()`` adds to the gradients, so call this before each.

        >>> p = nn.Parameter(tn.ones(()))
        >>> (2 * p).backward()
        >>> optim.SGD([p]).zero_grad()
        >>> print(p.grad)
        None
        """
        for parameter in self._parameters():
            if set_to_none or parameter._grad is None:
                parameter._grad = None
            else:
                parameter._grad = parameter._grad.detach().zero_()

    @live
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update each parameter that has a gradient.

        Any `closure` is called first, with gradients enabled, and its result is returned.

        >>> p = nn.Parameter(tn.ones(()))
        >>> (2 * p).backward()
        >>> optim.SGD([p], lr=0.25).step()
        >>> p.item()
        0.5
        """
        loss = enable_grad(closure)() if closure else None
        self._added = None
        for group in self.param_groups:
            parameters = []
            for parameter in group["params"]:
                if parameter._grad is not None:
                    parameter._storage.version += 1
                    parameters.append(parameter)
            if parameters:
                self.update(group, parameters)
        return loss

    def update(self, group: Group, parameters: list[Tensor]) -> None:
        """Move `parameters`: those of `group` that have a gradient. :meth:`step` calls it.

        >>> p = nn.Parameter(tn.ones(()))
        >>> (2 * p).backward()
        >>> optimizer = optim.SGD([p], lr=0.25)
        >>> optimizer.update(optimizer.param_groups[0], [p])
        >>> p.item()
        0.5
        """
        raise NotImplementedError(f"{type(self).__name__} must define step() or update()")

    def state_dict(self) -> dict[str, Any]:
        """The settings and state, with parameters replaced by their numbers. Tensors are shared.

        >>> saved = optim.Adam(nn.Linear(4, 2).parameters()).state_dict()
        >>> list(saved), saved["param_groups"][0]["params"]
        (['state', 'param_groups'], [0, 1])
        """
        numbers = {parameter: number for number, parameter in enumerate(self._parameters())}
        if taken := [key for key in self.state if type(key) is int and 0 <= key < len(numbers)]:
            raise ValueError(
                f"{type(self).__name__}.state_dict: small numbers stand for parameters, but the "
                f"state has the key {taken[0]}. Use a string."
            )
        entries = {n: self.state[p] for p, n in numbers.items() if p in self.state}
        entries |= {key: value for key, value in self.state.items() if not isinstance(key, Tensor)}
        state = {}
        for key, value in entries.items():
            if not isinstance(value, dict):
                state[key] = value
            elif value:  # a mere look at self.state leaves an empty one
                state[key] = value.copy()
        return {
            "state": state,
            "param_groups": [
                group | {"params": [numbers[p] for p in group["params"]]}
                for group in self.param_groups
            ],
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Copy in what :meth:`state_dict` gave. If it does not fit, nothing changes.

        Parameters are matched by position, and the saved settings replace this optimizer's. Values
        keep their types and shapes, and tensors go to their parameter's device.

        >>> model = nn.Linear(4, 2)
        >>> saved = optim.Adam(model.parameters(), lr=0.5).state_dict()
        >>> optimizer = optim.Adam(model.parameters())
        >>> optimizer.load_state_dict(saved)
        >>> optimizer.param_groups[0]["lr"]
        0.5
        """
        name = f"{type(self).__name__}.load_state_dict"
        if not {"state", "param_groups"} <= set(state_dict):
            raise ValueError(f"{name}: expected state and param_groups, but got {list(state_dict)}")
        saved = state_dict["param_groups"]
        found = [len(group["params"]) for group in saved]
        wanted = [len(group["params"]) for group in self.param_groups]
        if found != wanted:
            raise ValueError(f"{name}: expected groups of {wanted} parameters, but got {found}")
        parameters = self._parameters()
        home = parameters[0].device if parameters else None
        groups = []
        for own, group in zip(self.param_groups, saved, strict=True):
            if missing := [key for key in self.defaults if key not in group]:
                raise ValueError(f"{name}: the state is another optimizer's: it lacks {missing}")
            groups.append(copied(group, home) | {"params": own["params"]})
            self.check(groups[-1])
        numbers = [number for group in saved for number in group["params"]]
        owners = dict(zip(numbers, parameters, strict=True))
        state: dict[Any, Any] = defaultdict(dict)
        twins: dict[int, Any] = {}  # so that what the parameters share stays shared
        for key, value in state_dict["state"].items():
            if key in owners:
                entries = copied(value, owners[key].device, twins)
                state[owners[key]] = self._fitted(f"{name}: parameter {key}", owners[key], entries)
            else:
                state[key] = copied(value, home, twins)
        self.state, self.param_groups = state, groups

    def _fitted(self, label: str, parameter: Tensor, state: Any) -> Any:
        """The loaded `state` of `parameter`, as the method needs it. `label` starts any error."""
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)  # subclasses that were written for PyTorch call this

    def __repr__(self) -> str:
        groups = [{k: v for k, v in group.items() if k != "params"} for group in self.param_groups]
        return f"{type(self).__name__}({', '.join(map(str, groups))})"
