"""Deterministic, versioned, verifiable partitions of datasets for federated learning."""

from .clients.client_data import ClientData
from .clients.federation import Federation
from .loading import load_federation, load_partition
from .partitions.partition import Partition
from .partitions.partitioning import partition
from .partitions.recipe import Recipe
from .schemes import PAPER_SCHEMES
from .sources.catalogue import CATALOGUE

__version__ = "0.2.0"
__all__ = [
    "CATALOGUE",
    "PAPER_SCHEMES",
    "ClientData",
    "Federation",
    "Partition",
    "Recipe",
    "load_federation",
    "load_partition",
    "partition",
]
