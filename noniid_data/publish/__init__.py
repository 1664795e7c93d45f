"""Building, verifying and pushing releases."""

from .building import build
from .pushing import Pushed, push
from .verifying import Verified, verify

__all__ = ["Pushed", "Verified", "build", "push", "verify"]
