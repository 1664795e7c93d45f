"""The schemes: labels (and features) in, each row's client out. Pure functions, no I/O."""

from .client_dirichlet import client_dirichlet
from .covariate import covariate
from .dirichlet import dirichlet
from .label_quantity import label_quantity
from .natural import natural
from .pathological import pathological
from .sizes import iid, quantity

SCHEMES = {
    scheme.name: scheme
    for scheme in (
        iid,
        quantity,
        label_quantity,
        dirichlet,
        pathological,
        covariate,
        client_dirichlet,
        natural,
    )
}
PAPER_SCHEMES = tuple(name for name, scheme in SCHEMES.items() if scheme.in_paper)
