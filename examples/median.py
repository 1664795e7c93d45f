"""A server that takes each weight's median over the clients, which a few bad clients cannot move.

python -m baselines.reproduce --dataset digits --scheme iid --model mlp --lr 0.01 \
    --algorithm fedavg examples/median.py:Median
"""

from dataclasses import dataclass

from baselines import Algorithm


@dataclass(frozen=True)
class Median(Algorithm):
    stacks_reports = True  # `merge` gets a row for each of the round's clients, not their sum

    def local(self, client, server, memory):
        return {"weights": client.train(server["weights"])}, {}

    def merge(self, server, reports):
        ordered = reports["weights"].sort(dim=0).values
        count = len(ordered)  # if it is even, the median is the mean of the middle two
        return {"weights": (ordered[(count - 1) // 2] + ordered[count // 2]) / 2}
