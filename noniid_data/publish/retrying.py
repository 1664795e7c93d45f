"""Outlasting the Hub's passing faults, and saying plainly what its lasting ones mean."""

import json
import logging
from collections.abc import Callable
from time import sleep
from typing import Any, TypeVar

ATTEMPTS = 6  # in a row, without progress
FIRST_PAUSE = 1.0  # seconds; it doubles with each attempt
LONGEST_PAUSE = 3600
_WORTH_RETRYING = (408, 412, 429, 500, 502, 503, 504)
_MEANINGS = {
    401: "the token is missing or wrong. Run `hf auth login` with one that may write there",
    403: "the token may not write there, or the account's storage is full. Check the owner's "
    "name, and run `hf auth login` with a token that may write",
    412: "someone else committed to it meanwhile",
    413: "the card or a file is larger than the Hub takes. Build a release with fewer variants",
    429: "too many requests were made",
    504: "the Hub took too long to answer",
}

Outcome = TypeVar("Outcome")


def with_retries(attempt: Callable[[], Outcome], progress: Callable[[], int], repo: str) -> Outcome:
    """Call `attempt`, a step of pushing to `repo`, until it gives its outcome.

    `progress` counts the work done: failures are forgiven whenever it grows. In the end the error
    is a PermissionError if the Hub refuses access, and a ConnectionError otherwise.
    """
    from huggingface_hub.utils import httpx

    # The client parses some replies before it reads their status, and gateways answer in HTML.
    faults = (httpx.HTTPError, ConnectionError, json.JSONDecodeError)
    failures = 0
    while True:
        before = progress()
        try:
            return attempt()
        except (*faults, RuntimeError) as raised:
            # The client wraps a failed upload in a RuntimeError.
            error = raised.__cause__ if isinstance(raised, RuntimeError) else raised
            if not isinstance(error, faults):
                raise
            failures = 1 if progress() > before else failures + 1
            sleep(_pause_after(error, failures, repo))


def _pause_after(error: BaseException, failures: int, repo: str) -> float:
    """The seconds to wait before the next attempt; an error if there should be none."""
    response = getattr(error, "response", None)
    status = None if response is None else response.status_code
    message = f"could not push to {repo}: {_explained(error, status)}"
    if status in (401, 403):
        raise PermissionError(message) from error
    if status is not None and status not in _WORTH_RETRYING:
        raise ConnectionError(message) from error
    pause = FIRST_PAUSE * 2 ** (failures - 1)
    if status == 429:
        pause = max(pause, _quota_pause(response))
    if failures >= ATTEMPTS or pause > LONGEST_PAUSE:
        raise ConnectionError(f"{message}\nThe same command takes up from here") from error
    logging.getLogger(__name__).warning("%s\nTrying again in %d s", message, pause)
    return pause


def _quota_pause(response: Any) -> int:
    """The seconds until the quota that this reply reports as spent is renewed, or 0."""
    from huggingface_hub.utils import parse_ratelimit_headers

    quota = parse_ratelimit_headers(response.headers)
    if quota is None:
        return 0
    return quota.reset_in_seconds + 1  # the header rounds down


def _explained(error: BaseException, status: int | None) -> str:
    """Never the client's own text for a status: it can hold a web page or a signed address."""
    if isinstance(error, json.JSONDecodeError):
        return "a gateway answered in the Hub's place"
    if status is None:
        return str(error)
    meaning = _MEANINGS.get(status, "the Hub failed" if status >= 500 else "the Hub refused")
    explained = f"{meaning} (HTTP {status})"
    said = getattr(error, "server_message", None)
    if said and not said.lstrip().startswith("<"):
        explained += f". The Hub says: {said}"
    return explained
