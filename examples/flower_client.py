"""A Flower ClientApp whose nodes each train on their own share of digits."""

import torch
import torch.nn.functional as F
from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from torch import nn
from torch.utils.data import DataLoader

from noniid_data import load_partition

app = ClientApp()


def make_model() -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.BatchNorm1d(64), nn.Linear(64, 10))


@app.train()
def train(message: Message, context: Context) -> Message:
    node = context.node_config
    share = load_partition(
        "digits", "dirichlet", int(node["partition-id"]), num_clients=int(node["num-partitions"])
    )
    model = make_model()
    model.load_state_dict(message.content["arrays"].to_torch_state_dict())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for images, labels in DataLoader(share.to_torch(), 16, shuffle=True, drop_last=True):
        optimizer.zero_grad()
        F.cross_entropy(model(images), labels).backward()
        optimizer.step()
    metrics = MetricRecord({"num-examples": len(share)})
    reply = RecordDict({"arrays": ArrayRecord(model.state_dict()), "metrics": metrics})
    return Message(reply, reply_to=message)
