"""Running a user's convolutions with channels last, where a CPU pools several times as fast."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode


class ChannelsLast(TorchFunctionMode):
    """In this block convolutions give maps with channels last, and `view` copies if it must."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function is torch.conv2d and args and args[0].ndim == 4:
            args = args[0].to(memory_format=torch.channels_last), *args[1:]
        elif function is Tensor.view:
            try:
                return function(*args, **kwargs)
            except RuntimeError:
                args = args[0].contiguous(), *args[1:]
        return function(*args, **kwargs)


def gains_from_channels_last(model: nn.Module, example: Tensor) -> bool:
    """Whether the model has convolutions, and gives the same under `ChannelsLast`."""
    if not any(isinstance(layer, nn.Conv2d) for layer in model.modules()):
        return False
    x = torch.rand_like(example)
    with torch.no_grad():
        usual = model.eval()(x)
        try:
            with ChannelsLast():
                return torch.allclose(model(x), usual, rtol=1e-3, atol=1e-4)
        except RuntimeError:
            return False
