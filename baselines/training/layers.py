"""A model's layers, as an algorithm chooses among them."""

from torch import Tensor, nn, no_grad

Layers = dict[str, nn.Module]


def layers_of(model: nn.Module, example: Tensor) -> Layers:
    """The modules that hold parameters or buffers, by name, in the order in which they finish.

    `example` is a batch of inputs. Layers that it does not reach come first.
    """
    layers = {
        name: module
        for name, module in model.named_modules()
        if [*module.parameters(recurse=False), *module.buffers(recurse=False)]
    }
    finished: list[nn.Module] = []
    hooks = [
        layer.register_forward_hook(lambda layer, *_: finished.append(layer))
        for layer in layers.values()
    ]
    with no_grad():
        model.eval()(example)
    for hook in hooks:
        hook.remove()
    places = {layer: place for place, layer in enumerate(finished)}
    return dict(sorted(layers.items(), key=lambda item: places.get(item[1], -1)))


def head_of(layers: Layers) -> str:
    """The name of the last dense layer. Raises ValueError if there is none."""
    dense = [name for name, layer in layers.items() if isinstance(layer, nn.Linear)]
    if not dense:
        raise ValueError("the model has no nn.Linear layer to serve as its head")
    return dense[-1]
