"""What every layer uses. The names here are public, for tools such as the baselines."""

from .checks import known_name, plain_name, real_number, true_or_false, whole_number
from .files import atomic_path
from .markup import escaped, markdown_table, printable, text_table
from .results import (
    RESULT_FORMAT_VERSION,
    Result,
    own_accuracy,
    read_result,
    read_results,
    rounds_done,
    until_round,
)

__all__ = [
    "RESULT_FORMAT_VERSION",
    "Result",
    "atomic_path",
    "escaped",
    "known_name",
    "markdown_table",
    "own_accuracy",
    "plain_name",
    "printable",
    "read_result",
    "read_results",
    "real_number",
    "rounds_done",
    "text_table",
    "true_or_false",
    "until_round",
    "whole_number",
]
