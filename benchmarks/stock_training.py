"""A FedAvg round as it is usually written: torchvision, per-image transforms and a DataLoader."""

import multiprocessing
import os
from time import perf_counter
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms
from torchvision.models import resnet18

from .fixtures import arrays

State = dict[str, torch.Tensor]
_resident: dict[str, Any] = {}


class Share(Dataset[tuple[torch.Tensor, int]]):
    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        augment = [transforms.RandomHorizontalFlip(), transforms.RandomRotation(10)]
        steps = [
            transforms.RandomApply(augment, 0.8),
            transforms.ToTensor(),
            transforms.Normalize(0.4, 0.3),
        ]
        self.x, self.y = x, y
        self.transform = transforms.Compose([transforms.Resize(64)] * (x.ndim == 4) + steps)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, row: int) -> tuple[torch.Tensor, int]:
        return self.transform(Image.fromarray(self.x[row])), int(self.y[row])


def _start(work: str, name: str, rows: int, threads: int) -> None:
    torch.set_num_threads(threads)
    x, y = (values[:rows].copy() for values in arrays(work, name))
    model = resnet18(num_classes=10)
    model.conv1 = nn.Conv2d(3 if x.ndim == 4 else 1, 64, 7, 2, 3, bias=False)
    _resident.update(x=x, y=y, model=model)


def _train(state: State, rows: np.ndarray) -> State:
    model = _resident["model"]
    model.load_state_dict(state)
    optimizer = torch.optim.Adam(model.parameters(), 1e-4)
    for images, labels in DataLoader(
        Share(_resident["x"][rows], _resident["y"][rows]), 64, shuffle=True
    ):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
    return {name: value.clone() for name, value in model.state_dict().items()}


def warm_round(work: str, name: str, rows: int, clients: int, in_processes: bool) -> float:
    cores, shares = len(os.sched_getaffinity(0)), np.array_split(np.arange(rows), clients)
    _start(work, name, rows, cores)
    state = {key: value.clone() for key, value in _resident["model"].state_dict().items()}

    def timed(starmap: Any) -> float:
        starmap(_train, [(state, np.arange(64))] * cores)
        started = perf_counter()
        trained = starmap(_train, [(state, share) for share in shares])
        state.update({key: sum(each[key] / clients for each in trained) for key in state})
        return perf_counter() - started

    if not in_processes:
        return timed(lambda function, calls: [function(*call) for call in calls])
    with multiprocessing.get_context("spawn").Pool(cores, _start, (work, name, rows, 1)) as pool:
        return timed(lambda function, calls: pool.starmap(function, calls, chunksize=1))


def resident_round(
    work: str, name: str, rows: int, clients: int, side: int, precision: str
) -> float:
    """On a GPU, where a DataLoader would be the limit: resident tensors, with no augmentation.

    Adam is fused and channels are last. Float32 keeps PyTorch's default of TF32 convolutions.
    """
    _start(work, name, rows, 1)
    torch.backends.cudnn.benchmark = True
    model = _resident["model"].to("cuda", memory_format=torch.channels_last)
    x, y = (torch.tensor(_resident[key], device="cuda") for key in ("x", "y"))
    x = nn.functional.interpolate(x[:, None] / 255, side, mode="bilinear")
    state = {key: value.clone() for key, value in model.state_dict().items()}
    for _ in range(2):
        started, trained = perf_counter(), []
        for share in torch.randperm(rows, device="cuda").chunk(clients):
            model.load_state_dict(state)
            optimizer = torch.optim.Adam(model.parameters(), 1e-4, fused=True)
            for batch in share.split(64):
                optimizer.zero_grad()
                with torch.autocast("cuda", torch.bfloat16, precision == "bfloat16"):
                    loss = nn.functional.cross_entropy(model(x[batch]), y[batch].long())
                loss.backward()
                optimizer.step()
            trained.append({key: value.clone() for key, value in model.state_dict().items()})
        state = {key: sum(each[key] / clients for each in trained) for key in state}
        torch.cuda.synchronize()
    return perf_counter() - started
