"""The runs of the study, with step sizes that follow the clients' curvature."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..algorithms import FedAvg, FedCurv, FedPA, Scaffold
from .gaussians import Gaussian
from .simulation import Loss, simulate

# The example of "A visual study of FedAvg and the Posterior in Federated Learning".
MEANS = ((0.0, 1.0), (0.0, -1.2))
COVARIANCES = ((1.0, -0.9, -0.5, 1.5), (1.5, 0.6, 0.9, 1.0))
START = (-2.0, 0.1)
DRIFTING_STEPS, SAMPLING_STEPS, _BURN_IN = 120, 2000, 80


class Study:
    """Rates, noise and shrinkage are set for the example, and rescaled for other covariances."""

    def __init__(self, clients: Sequence[Gaussian], start: Sequence[float] = START) -> None:
        self._scale = _curvature(list(map(Gaussian.of, MEANS, COVARIANCES))) / _curvature(clients)
        self._losses = list(map(Loss.of, clients))
        self._run = partial(simulate, start=start, rate=0.1 * self._scale)

    def alone(self) -> dict[str, np.ndarray]:
        """Each client's path of gradient descent on its own loss, by name."""
        return {
            f"client {number} alone": self._run(FedAvg(), [loss], rounds=300, steps=1)
            for number, loss in enumerate(self._losses, start=1)
        }

    def short_rounds(self) -> dict[str, np.ndarray]:
        """The paths, by name, that show client drift and two corrections of it."""
        run, many = partial(self._run, losses=self._losses), DRIFTING_STEPS
        return {
            "FedAvg, 1 step": run(FedAvg(), rounds=1000, steps=1),
            f"FedAvg, {many} steps": run(FedAvg(), rounds=20, steps=many),
            # At 1/2 the penalty is the other client's loss, but for the Fisher's off-diagonal.
            f"FedCurv, {many} steps": run(FedCurv(lambda_=0.5), rounds=100, steps=many),
            f"SCAFFOLD, {many} steps": run(Scaffold(), rounds=100, steps=many),
        }

    def long_rounds(self, seed: int) -> dict[str, np.ndarray]:
        """FedPA can only sample if its gradients are noisy and the chain has time to mix.

        FedAvg keeps exact gradients: noise would only scatter it further.
        """
        steps = SAMPLING_STEPS
        run = partial(self._run, losses=self._losses, steps=steps)
        fedpa = FedPA(
            server_rate=0.03 * self._scale,
            server_momentum=0,
            rho=10 / self._scale,
            samples=steps - _BURN_IN,
            burn_in=_BURN_IN / steps,
            burn_in_rounds=0,
        )
        return {
            f"FedAvg, {steps} steps": run(FedAvg(), rounds=20),
            f"FedPA, {steps} steps": run(fedpa, rounds=100, noise=2 / self._scale**0.5, seed=seed),
        }


def _curvature(clients: Sequence[Gaussian]) -> float:
    return max(float(np.linalg.eigvalsh(client.precision)[-1]) for client in clients)
