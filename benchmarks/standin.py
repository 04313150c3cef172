"""A stand-in accelerator: a torch device whose tensors keep their values on the CPU.

Like CUDA, it refuses to mix its tensors with the CPU's or to hand them to NumPy. It also counts what a GPU would spend.
Code behind `is_cuda` is not reached. Importing this module registers the device for good, so give it its own process.
"""

import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend
from torch.utils.flop_counter import flop_registry

DEVICE = "standin"
_setup_privateuseone_for_python_backend(DEVICE)

aten = torch.ops.aten
_INDEXING = {aten.index, aten.index_put_, aten._index_put_impl_}
# The host needs their values: as a number, or to know the size of the result.
_READING = {aten._local_scalar_dense, aten.equal, aten.nonzero, aten.masked_select, aten._unique2, aten.bincount}


@dataclass
class Usage:
    operations: Counter[str] = field(default_factory=Counter)  # without views and allocations
    flops: int = 0  # of convolutions and matrix products
    waits: int = 0  # of the host for the device
    largest_kernel: int = 0  # the side of a forward convolution's
    peak_bytes: int = 0


_usage = Usage()
_allocated: dict[int, int] = {}  # bytes, by the id of their storage


@contextmanager
def measured() -> Iterator[Usage]:
    global _usage
    _usage = Usage()
    yield _usage
    _usage = Usage()


class DeviceTensor(Tensor):
    values_on_cpu: Tensor
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    def __new__(cls, values: Tensor) -> DeviceTensor:
        layout: dict[str, Any] = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        device = torch.device(DEVICE, 0)
        tensor = Tensor._make_wrapper_subclass(cls, values.shape, dtype=values.dtype, device=device, **layout)
        tensor.values_on_cpu = values
        _note_memory(values.untyped_storage())
        return tensor

    # These two let `Module.to` swap a parameter for one of ours.
    def __tensor_flatten__(self) -> tuple[list[str], None]:
        return ["values_on_cpu"], None

    @staticmethod
    def __tensor_unflatten__(parts: dict[str, Tensor], *_: object) -> DeviceTensor:
        return DeviceTensor(parts["values_on_cpu"])

    # Torch copies to the host for these by itself, but not for a subclass.
    def tolist(self) -> Any:
        return self.cpu().tolist()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.detach().cpu().__reduce_ex__(protocol)

    @classmethod
    def __torch_dispatch__(cls, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        kwargs = kwargs or {}
        _refuse_mixing(operator, args, kwargs)
        _refuse_bad_layouts(operator, args)
        _usage.waits += _waits(operator, args, kwargs)
        cpu_args, cpu_kwargs = _map_tensors(_values, (args, kwargs))
        if "device" in kwargs:
            cpu_kwargs["device"] = torch.device("cpu")
        result = _compute(operator, cpu_args, cpu_kwargs)
        _note_work(operator, cpu_args, cpu_kwargs, result)
        if result is None or _goes_to_host(operator, args, kwargs):
            return result
        return return_and_correct_aliasing(operator, args, kwargs, _map_tensors(DeviceTensor, result))


def _map_tensors(change: Callable[[Tensor], Tensor], value: Any) -> Any:
    """For an operator's arguments or result. torch's `tree_map` would take half of the stand-in's time."""
    if isinstance(value, Tensor):
        return change(value)
    if type(value) in (list, tuple):
        return type(value)(_map_tensors(change, item) for item in value)
    if type(value) is dict:
        return {name: _map_tensors(change, item) for name, item in value.items()}
    return value


def _values(tensor: Tensor) -> Tensor:
    return tensor.values_on_cpu if isinstance(tensor, DeviceTensor) else tensor


def _compute(operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """bf16 convolutions are summed in fp32, as on a GPU. A CPU without bf16 instructions would take minutes a step."""
    is_convolution = operator.overloadpacket in (aten.convolution, aten.convolution_backward)
    if is_convolution and args[0].dtype == torch.bfloat16:
        result = operator(*_map_tensors(Tensor.float, args), **kwargs)
        return _map_tensors(Tensor.bfloat16, result)
    return operator(*args, **kwargs)


def _on_host(value: object) -> bool:
    return isinstance(value, Tensor) and not isinstance(value, DeviceTensor)


def _refuse_mixing(operator: Any, args: Any, kwargs: dict[str, Any]) -> None:
    """CUDA allows only copies, single numbers, and the host's indices into its own tensor."""

    def check(operand: Tensor) -> Tensor:
        if _on_host(operand) and operand.ndim:
            raise RuntimeError(f"{operator}: expected all tensors on the same device, but found {DEVICE} and cpu")
        return operand

    if operator.overloadpacket in _INDEXING:
        _map_tensors(check, [args[0], *args[2:]])
    elif operator.overloadpacket is not aten.copy_:
        _map_tensors(check, (args, kwargs))


def _refuse_bad_layouts(operator: Any, args: Any) -> None:
    """Orders in memory that a CPU handles and CUDA does not."""
    packet = operator.overloadpacket
    if packet in (aten._fused_adam_, aten._fused_adamw_):
        for together in zip(*args[:4], strict=True):
            if len({tensor.squeeze().stride() for tensor in together}) > 1:
                raise RuntimeError(f"{operator}: a parameter, its gradient and its moments must have the same strides")
    if packet is aten.avg_pool2d_backward and any(args[4]) and not args[1].is_contiguous():
        raise RuntimeError(f"{operator}: on CUDA, torch may get this wrong if it is padded and channels-last")


def _goes_to_host(operator: Any, args: Any, kwargs: dict[str, Any]) -> bool:
    if operator.overloadpacket is aten.copy_:
        return _on_host(args[0])
    return kwargs.get("device") == torch.device("cpu")


def _waits(operator: Any, args: Any, kwargs: dict[str, Any]) -> bool:
    packet = operator.overloadpacket
    if packet in _INDEXING:
        return any(index is not None and (index.dtype == torch.bool or _on_host(index)) for index in args[1])
    if packet is aten.copy_:
        non_blocking = len(args) > 2 and args[2]
        return _on_host(args[0]) != _on_host(args[1]) and not non_blocking
    return packet in _READING or (_goes_to_host(operator, args, kwargs) and not kwargs.get("non_blocking"))


def _note_work(operator: Any, args: Any, kwargs: dict[str, Any], result: Any) -> None:
    packet = operator.overloadpacket
    if not operator.is_view:
        _usage.operations[packet.__name__] += 1
    if formula := flop_registry.get(packet):
        _usage.flops += formula(*args, **kwargs, out_val=result)
    if packet is aten.convolution:
        _usage.largest_kernel = max(_usage.largest_kernel, args[1].shape[-1])


def _note_memory(storage: torch.UntypedStorage) -> None:
    if id(storage) not in _allocated:
        _allocated[id(storage)] = storage.nbytes()
        weakref.finalize(storage, _allocated.pop, id(storage))
        _usage.peak_bytes = max(_usage.peak_bytes, sum(_allocated.values()))


def _create(operator: Callable[..., Tensor], *args: Any, **kwargs: Any) -> DeviceTensor:
    return DeviceTensor(operator(*args, **kwargs | {"device": torch.device("cpu")}))


def _upload(source: Tensor, target: DeviceTensor, non_blocking: bool = False) -> Tensor:
    """How `torch.tensor(..., device=...)` arrives."""
    _usage.waits += not non_blocking
    target.values_on_cpu.copy_(source)
    return target


# What makes a tensor out of nothing has no argument of ours that could lead to `__torch_dispatch__`.
_library = torch.library.Library("aten", "IMPL")
_library.impl("_copy_from", _upload, "PrivateUse1")
for _factory in (aten.empty.memory_format, aten.empty_strided.default, aten.arange.default, aten.arange.start):
    _library.impl(_factory, partial(_create, _factory), "PrivateUse1")
