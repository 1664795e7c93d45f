"""`run`: one experiment from Python."""

import os
from contextlib import nullcontext
from dataclasses import fields
from pathlib import Path
from typing import Any

from noniid_data import Federation
from noniid_data.common import Result, own_accuracy, whole_number

from ..algorithms import Algorithm
from ..core import machine
from ..core.settings import Settings
from ..paper.lookup import algorithm_named, model_named
from ..workers.executors import Executor
from ..workers.reuse import local_workers
from .checkpoint import rounds_left
from .running import Experiment
from .schedule import progress_bar


def run(
    federation: Federation,
    algorithm: Algorithm | str,
    *,
    rounds: int = 10,
    eval_every: int = 1,
    out: str | os.PathLike[str] = "runs",
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> Result:
    """Train `algorithm` on `federation` for `rounds`, and return the content of `result.json`.

    `algorithm` is an `Algorithm` or a name. `settings` are the fields of `Settings` and, beside a
    name, those of that algorithm. Every `eval_every` rounds, and the last, are scored and
    checkpointed. Clients train in `workers` processes, by default one a core or one for a GPU,
    which are kept for the next call; or on `executor`. A progress bar shows in a terminal or
    notebook, or as `progress` says.

    The run is kept in `out`/`result["name"]`, and the same call resumes or extends it. If that run
    is already longer, the history returned ends at `rounds`, while its files stay those of its
    last round. Raises DivergedError on a NaN or an infinity, and ValueError for a bad setting or
    a damaged checkpoint.
    """
    known = [spec.name for spec in fields(Settings)]
    if isinstance(algorithm, str):
        kind = algorithm_named(algorithm)
        own = [spec.name for spec in fields(kind) if spec.name not in known]
        algorithm = kind(**{name: settings.pop(name) for name in own if name in settings})
        known += own
    if not isinstance(algorithm, Algorithm):
        raise ValueError(
            f"algorithm must be a name or an Algorithm, such as FedAvg(), not {algorithm!r}"
        )
    unknown = settings.keys() - set(known)
    if unknown:
        raise ValueError(f"there is no setting {min(unknown)!r}, only {', '.join(known)}")
    if isinstance(settings.get("model"), str):
        settings["model"] = model_named(settings["model"])
    chosen, folder = Settings(**settings), Path(out).expanduser()
    rounds = whole_number("rounds", rounds, 1)
    described = executor.describe(chosen.device) if executor else machine.describe(chosen.device)
    experiment = Experiment(federation, algorithm, chosen, described, eval_every)
    experiment.find_in(folder)
    count = machine.default_workers(chosen.device) if workers is None else workers
    with (
        nullcontext(executor) if executor else local_workers(count, _own_code(experiment)) as pool,
        progress_bar(rounds_left(folder / experiment.name, rounds), progress) as bar,
    ):

        def on_client(share: float) -> None:
            bar.update(min(share, (bar.total or 0) - bar.n))

        def on_round(result: Result) -> None:
            last = result["history"][-1]
            bar.set_postfix_str(f"round {last['round']}: {100 * own_accuracy(last):.2f}%")

        return experiment.run(rounds, folder, pool, on_client, on_round)


def _own_code(experiment: Experiment) -> object:
    """What identifies the user's algorithm and model, or None if both are ours."""
    described = experiment.description
    algorithm = described["hyperparameters"] if "code" in described["hyperparameters"] else None
    model = None if isinstance(experiment.settings.model, str) else described["settings"]["model"]
    return (algorithm, model) if algorithm or model else None
