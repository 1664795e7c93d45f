"""Settings: everything about boosting, other than the algorithm, that decides an ensemble."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import BaseEstimator, clone, is_classifier

from ..core.settings import check_options, option
from ..experiment.identity import digest_or_new
from .learners import Copies, Learner, Trees

LEAVES = 10


@dataclass(frozen=True)
class Settings:
    """The keywords of `fit` and `run`. A bad value raises ValueError."""

    learner: Any = None  # a scikit-learn classifier, in place of the trees
    leaves: int | None = option(None, f"most leaves of a tree ({LEAVES})", kind=int, least=2)
    seed: int = option(0, "seed of the weak learner and the resamples", least=0, below=2**32)
    resample_seed: int | None = option(
        None, "one seed for the resamples, whatever the run's", kind=int, least=0, below=2**32
    )

    def __post_init__(self) -> None:
        check_options(self)
        if self.learner is None:
            return
        if not isinstance(self.learner, BaseEstimator) or not is_classifier(self.learner):
            raise ValueError(
                "learner must be a scikit-learn classifier, such as GaussianNB(), not "
                f"{self.learner!r}"
            )
        if self.leaves:
            raise ValueError("leaves is for the built-in trees: set it on your own learner")

    @property
    def stream_seed(self) -> int:
        """The seed that the resamples are drawn with."""
        return self.seed if self.resample_seed is None else self.resample_seed

    def weak_learner(self) -> Learner:
        """What fits the voters."""
        if self.learner is None:
            return Trees(self.leaves or LEAVES, self.seed)
        return Copies(self.learner, self.seed)

    def described(self) -> dict[str, Any]:
        """The `settings` of a result. A user's learner goes by its class and a digest."""
        model: dict[str, Any] = {"model": "tree", "leaves": self.leaves or LEAVES}
        if self.learner is not None:
            kind = type(self.learner).__name__
            # In a list, so that scikit-learn's code counts as a library's, not as the user's.
            model = {"model": f"{kind}-{digest_or_new([clone(self.learner)], kind)}"}
        return model | {"seed": self.seed, "resample_seed": self.resample_seed}
