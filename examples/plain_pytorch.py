"""FedAvg in plain PyTorch, on a Dirichlet partition of digits."""

import copy

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import ConcatDataset, DataLoader
from torchvision import transforms

from noniid_data import load_federation

federation = load_federation("digits", "dirichlet", alpha=0.5, num_clients=5)
prepare = transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.02, 0.024)])
shares = [client.to_torch(prepare) for client in federation]
test = ConcatDataset(federation.client(k, "test").to_torch(prepare) for k in range(len(federation)))
test_images, test_labels = next(iter(DataLoader(test, len(test))))

torch.manual_seed(0)
model = nn.Sequential(nn.Flatten(), nn.Linear(64, 10))
for round in range(1, 6):
    average = {name: torch.zeros_like(value) for name, value in model.state_dict().items()}
    for share in shares:
        local = copy.deepcopy(model)
        optimizer = torch.optim.SGD(local.parameters(), lr=0.2)
        for images, labels in DataLoader(share, batch_size=16, shuffle=True):
            optimizer.zero_grad()
            F.cross_entropy(local(images), labels).backward()
            optimizer.step()
        for name, value in local.state_dict().items():
            average[name] += value * len(share) / sum(map(len, shares))
    model.load_state_dict(average)
    accuracy = (model(test_images).argmax(1) == test_labels).float().mean()
    print(f"round {round}: accuracy {accuracy:.3f}")
