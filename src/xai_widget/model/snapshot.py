"""Private copies of whatever holds a model, so that the user's own is never touched."""

import copy
import functools
import hashlib
import inspect
import types
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, fx, nn

from xai_widget.model.exported import require_eval_mode

# How many wrappers may lie between an object and its module: NoiseTunnel(Saliency(lambda: model)) has 3.
_WRAPPER_DEPTH = 5
_CONTAINERS = (list, tuple, set)
_DICTS = (dict, frozendict)
# Every module has these, for hooks and the like, and most stay empty.
_TABLES = frozenset(vars(nn.Module()))


class NotAWrapper:
    """Holds a model without being a way to call it, so a hook that refers to it shares it."""


def private_copy(holder: Any, *, share_weights: bool = False, frozen: bool = True) -> Any:
    """Copy a module, or a function or object that refers to modules, and put the copy in eval mode.

    `copy.deepcopy` fails on locks and non-leaf tensors, and shares what a closure refers to.
    With `share_weights`, parameters keep their storage. Buffers never do: a forward pass may write them.
    """
    return _Copier(share_weights, frozen).copy(holder)


def modules_in(holder: Any, depth: int = _WRAPPER_DEPTH) -> Iterator[nn.Module]:
    """The outermost modules that `holder` is or refers to."""
    if isinstance(holder, nn.Module):
        yield holder
    elif depth:
        for part in _references(holder):
            yield from modules_in(part, depth - 1)


def named_modules_in(holder: Any) -> dict[str, nn.Module]:
    """Every module by its dotted name. If a function uses several models, names start with a number."""
    roots = list(dict.fromkeys(modules_in(holder)))
    prefixes = [""] if len(roots) == 1 else map(str, range(len(roots)))
    return {
        name: module
        for prefix, root in zip(prefixes, roots, strict=True)
        for name, module in _unwrapped(root).named_modules(prefix=prefix)
    }


def tensors_in(holder: Any) -> Iterator[Tensor]:
    for module in modules_in(holder):
        yield from module.parameters()
        yield from module.buffers()


def fingerprint(holder: Any) -> str:
    """A digest of the weights and buffers."""
    digest = hashlib.sha256()
    for tensor in tensors_in(holder):
        add_to_digest(digest, tensor)
    return digest.hexdigest()


def add_to_digest(digest: Any, tensor: Tensor) -> None:
    digest.update(f"{tensor.dtype}{tuple(tensor.shape)}".encode())
    digest.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)


def _holds_module(holder: Any) -> bool:
    return next(modules_in(holder), None) is not None


def _references(holder: Any) -> list[Any]:
    if isinstance(holder, types.MethodType):
        return [holder.__self__]
    if isinstance(holder, functools.partial):
        return [holder.func, *holder.args, *holder.keywords.values()]
    if isinstance(holder, types.FunctionType):
        cells = [cell.cell_contents for cell in holder.__closure__ or () if _is_filled(cell)]
        defaults = [*(holder.__defaults__ or ()), *(holder.__kwdefaults__ or {}).values()]
        return [*cells, *defaults, *_globals_used(holder).values()]
    if isinstance(holder, _DICTS) or type(holder) in _CONTAINERS:
        parts = holder.values() if isinstance(holder, _DICTS) else holder
        return [part for part in list(parts) if isinstance(part, nn.Module)]
    if isinstance(holder, (type, types.ModuleType, Tensor, NotAWrapper)):
        return []
    return list(getattr(holder, "__dict__", {}).values())


def _is_filled(cell: types.CellType) -> bool:
    try:
        return cell.cell_contents is not None
    except ValueError:
        return False


def _globals_used(function: types.FunctionType) -> dict[str, Any]:
    def names(code: types.CodeType) -> Iterator[str]:
        yield from code.co_names
        for constant in code.co_consts:
            if isinstance(constant, types.CodeType):
                yield from names(constant)

    scope = function.__globals__
    return {name: _imported(scope[name]) for name in names(function.__code__) if name in scope}


def _imported(value: Any) -> Any:
    if isinstance(value, types.LazyImportType):
        # The function may never reach an optional import.
        with suppress(ImportError):
            return value.resolve()
    return value


def _unwrapped(module: nn.Module) -> nn.Module:
    """The module inside DataParallel, DistributedDataParallel or torch.compile."""
    if isinstance(module, (nn.DataParallel, nn.parallel.DistributedDataParallel)):
        return _unwrapped(module.module)
    compiled = module._modules.get("_orig_mod") if isinstance(module._modules, dict) else None
    return module if compiled is None else _unwrapped(compiled)


class _Copier:
    def __init__(self, share_weights: bool, frozen: bool) -> None:
        self._share_weights = share_weights
        self._frozen = frozen
        self._copies: dict[int, Any] = {}
        self._originals: list[Any] = []  # Alive, so that no id is reused.

    def copy(self, holder: Any) -> Any:
        with torch.inference_mode(False), torch.no_grad():
            twin = self._value(holder)
            for module in modules_in(twin):
                module.eval()
        return twin

    def _remember(self, original: Any, twin: Any) -> Any:
        self._originals.append(original)
        self._copies[id(original)] = twin
        return twin

    def _value(self, value: Any) -> Any:
        if value is None or isinstance(value, (bool, int, float, str)):
            return value
        if id(value) in self._copies:
            return self._copies[id(value)]
        if isinstance(value, Tensor):
            return self._remember(value, self._tensor(value))
        if isinstance(value, nn.Module):
            return self._module(value)
        if isinstance(value, dict):
            twin = self._remember(value, copy.copy(value))
            for key, item in list(twin.items()):
                twin[key] = self._value(item)
            return twin
        if isinstance(value, frozendict):
            return self._remember(value, type(value)({key: self._value(item) for key, item in value.items()}))
        if type(value) in _CONTAINERS:
            return self._remember(value, type(value)([self._value(item) for item in value]))
        return self._wrapper(value)

    def _tensor(self, tensor: Tensor) -> Tensor:
        if not isinstance(tensor, nn.Parameter):
            return tensor.detach().clone()
        # An inference tensor cannot be saved for a backward pass; its clone can.
        shared = self._share_weights and not tensor.is_inference()
        data = tensor.detach() if shared else tensor.detach().clone()
        return nn.Parameter(data, requires_grad=not self._frozen and data.is_floating_point())

    def _module(self, module: nn.Module) -> nn.Module:
        inner = _unwrapped(module)
        if inner is not module:
            return self._remember(module, self._value(inner))
        if isinstance(module, torch.jit.ScriptModule):
            return self._remember(module, copy.deepcopy(module))
        twin = self._remember(module, object.__new__(type(module)))
        state = dict(module.__dict__)
        state.pop("_compiled_call_impl", None)
        if isinstance(graph := state.get("graph", state.get("_graph")), fx.Graph):
            require_eval_mode(graph)
            # An exported module's own versions of these only raise.
            state.pop("eval", None)
            state.pop("train", None)
        for name, item in state.items():
            is_unused = name in _TABLES and not item and isinstance(item, (dict, set))
            twin.__dict__[name] = type(item)() if is_unused else self._value(item)
        return twin

    def _wrapper(self, wrapper: Any) -> Any:
        """Rebuild a function or object around copies of its modules; share it if it has none."""
        if id(wrapper) in self._copies:
            return self._copies[id(wrapper)]
        if not _holds_module(wrapper):
            return wrapper
        if isinstance(wrapper, (nn.Module, *_DICTS)) or type(wrapper) in _CONTAINERS:
            return self._value(wrapper)
        if isinstance(wrapper, types.MethodType):
            return types.MethodType(wrapper.__func__, self._wrapper(wrapper.__self__))
        if isinstance(wrapper, functools.partial):
            keywords = {name: self._wrapper(item) for name, item in wrapper.keywords.items()}
            return functools.partial(
                self._wrapper(wrapper.func), *map(self._wrapper, wrapper.args), **keywords
            )
        if isinstance(wrapper, types.FunctionType):
            return self._function(wrapper)
        twin = self._remember(wrapper, copy.copy(wrapper))
        vars(twin).update({name: self._wrapper(item) for name, item in vars(wrapper).items()})
        return twin

    def _function(self, function: types.FunctionType) -> Callable[..., Any]:
        if hasattr(function, "_torchdynamo_orig_callable"):
            return self._wrapper(inspect.unwrap(function))
        # The twin exists before its contents, since a function may refer to itself.
        cells = function.__closure__ or ()
        holds_model = [_is_filled(cell) and _holds_module(cell.cell_contents) for cell in cells]
        closure = tuple(
            types.CellType() if holds else cell for cell, holds in zip(cells, holds_model, strict=True)
        )
        used = {name: item for name, item in _globals_used(function).items() if _holds_module(item)}
        scope = dict(function.__globals__) if used else function.__globals__
        twin = self._remember(function, types.FunctionType(function.__code__, scope, closure=closure))
        for cell, new in zip(cells, closure, strict=True):
            if new is not cell:
                new.cell_contents = self._wrapper(cell.cell_contents)
        scope.update({name: self._wrapper(item) for name, item in used.items()})
        twin.__defaults__ = tuple(map(self._wrapper, function.__defaults__ or ()))
        twin.__kwdefaults__ = {
            name: self._wrapper(item) for name, item in (function.__kwdefaults__ or {}).items()
        }
        return twin
