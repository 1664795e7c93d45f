"""torchvision's ResNet-18 (He et al., 2016), holding only the weights that an input size uses."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..core.settings import Settings
from .architecture import Architecture, FixedOperations, SquaresGradients, StandsInForStock
from .convolutions import Conv, NativeConv, StridedConv, WinogradConv, output_size, swap_axes
from .layers import BatchNorm, GroupNorm, Linear, Norm


class Block(nn.Module):
    """A residual block on maps of side `size`, which it halves if it doubles the channels."""

    def __init__(
        self, inputs: int, outputs: int, size: int, norm: type[Norm], matrix_size: int
    ) -> None:
        def conv(inputs: int, kernel: int, stride: int, size: int) -> Conv:
            on_small_maps = Conv
            if kernel == 3 and size > stride:
                on_small_maps = WinogradConv if stride == 1 else StridedConv
            kind = on_small_maps if size <= matrix_size else NativeConv
            return kind(inputs, outputs, kernel, stride, size)

        super().__init__()
        stride = outputs // inputs
        self.size = output_size(size, stride)
        self.conv1, self.bn1 = conv(inputs, 3, stride, size), norm(outputs)
        self.conv2, self.bn2 = conv(outputs, 3, 1, self.size), norm(outputs)
        shortcut = [conv(inputs, 1, stride, size), norm(outputs)] if stride > 1 else []
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, x: Tensor) -> Tensor:
        if not isinstance(self.conv1, NativeConv):
            x = x.contiguous()
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return F.relu(y + self.downsample(x), inplace=True)


class ResNet18(nn.Module, StandsInForStock, SquaresGradients, FixedOperations):
    """Convolutions on maps of side `matrix_size` or less run as matrix products."""

    def __init__(
        self,
        channels: int,
        size: int,
        classes: int,
        group_norm: bool = False,
        matrix_size: int = 16,
    ) -> None:
        super().__init__()
        norm = GroupNorm if group_norm else BatchNorm
        self.conv1, self.bn1 = NativeConv(channels, 64, 7, 2, size), norm(64)
        size, inputs = output_size(size, 4), 64
        for number, outputs in enumerate((64, 128, 256, 512), start=1):
            first = Block(inputs, outputs, size, norm, matrix_size)
            size, inputs = first.size, outputs
            second = Block(inputs, outputs, size, norm, matrix_size)
            self.add_module(f"layer{number}", nn.Sequential(first, second))
        self.fc = Linear(512, classes)

    def forward(self, images: Tensor) -> Tensor:
        x = self.bn1(self.conv1(swap_axes(images)))
        # Pooling before the ReLU gives the same numbers from a quarter of the work.
        x = swap_axes(F.max_pool2d(swap_axes(x), 3, 2, 1).relu())
        for number in range(1, 5):
            x = self.get_submodule(f"layer{number}")(x)
        logits: Tensor = self.fc(x.mean((0, 1)))
        return logits

    def stock_layers(self) -> dict[str, nn.Module]:
        """As torchvision draws them, without the seconds that importing it takes."""
        stock: dict[str, nn.Module] = {"conv1": nn.Conv2d(3, 64, 7, 2, 3, bias=False)}
        stock |= {name: layer.stock() for name, layer in self._layers() if name != "conv1"}
        for layer in stock.values():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
        if self.conv1.inputs != 3:  # it is then replaced, and has PyTorch's usual weights
            stock["conv1"] = self.conv1.stock()
        return stock

    def _layers(self) -> Iterator[tuple[str, Conv | Norm | Linear]]:
        for name, layer in self.named_modules():
            if isinstance(layer, Conv | Norm | Linear):
                yield name, layer

    def paired_with(self, stock: dict[str, Tensor]) -> dict[str, tuple[Tensor, Tensor]]:
        """Views of each of our tensors and of the part of a stock state dict that it stands for."""
        pairs = {name: (ours, stock[name]) for name, ours in self.state_dict().items()}
        for name, layer in self.named_modules():
            if isinstance(layer, Conv):
                ours, theirs = pairs[f"{name}.weight"]
                pairs[f"{name}.weight"] = (
                    layer.stock_view(ours),
                    theirs[..., layer.live, layer.live],
                )
        return pairs

    def load_stock(self, stock: dict[str, Tensor]) -> None:
        for ours, theirs in self.paired_with(stock).values():
            ours.copy_(theirs)

    def export(self, initial: dict[str, Tensor]) -> dict[str, Tensor]:
        """A state dict for torchvision. Dead weights keep their `initial` values."""
        stock = {name: tensor.clone() for name, tensor in initial.items()}
        for ours, theirs in self.paired_with(stock).values():
            theirs.copy_(ours)
        return stock

    def squared_gradients(self, images: Tensor, labels: Tensor) -> list[Tensor]:
        """Per parameter, the sum over samples of the loss gradient squared. Call in eval mode."""
        layers = [layer for _, layer in self._layers()]
        seen: dict[nn.Module, tuple[Tensor, Tensor]] = {}

        def remember(layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
            seen[layer] = inputs[0], output

        hooks = [layer.register_forward_hook(remember) for layer in layers]
        try:
            loss = F.cross_entropy(self(images), labels, reduction="sum")
        finally:
            for hook in hooks:
                hook.remove()
        # In eval mode samples do not mix, so these gradients are each sample's own.
        gradients = torch.autograd.grad(loss, [seen[layer][1] for layer in layers])
        dtype = self.fc.weight.dtype
        with torch.no_grad(), torch.autocast(images.device.type, enabled=False):
            return [
                squares
                for layer, gradient in zip(layers, gradients, strict=True)
                for squares in layer.squared_gradients(seen[layer][0].to(dtype), gradient.to(dtype))
            ]


def _build(
    shape: tuple[int, ...], classes: int, settings: Settings, group_norm: bool = False
) -> nn.Module:
    channels, size, _ = shape
    # On larger maps, bfloat16's small tiles lose to PyTorch's kernel. GPUs have their own tiles.
    on_cpu = 16 if settings.precision == "float32" else 4
    return ResNet18(channels, size, classes, group_norm, on_cpu if settings.device == "cpu" else 2)


RESNET18 = Architecture("resnet18", _build, image_side=64, prefers_bfloat16=True)
RESNET18_GN = replace(RESNET18, name="resnet18-gn", build=partial(_build, group_norm=True))
