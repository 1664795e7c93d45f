"""What every layer uses. The names here are public, for tools such as the baselines."""

from .checks import known_name, real_number, whole_number
from .files import atomic_path
from .markup import markdown_table, printable, text_table
from .results import RESULT_FORMAT_VERSION, Result, read_result, read_results

__all__ = [
    "RESULT_FORMAT_VERSION",
    "Result",
    "atomic_path",
    "known_name",
    "markdown_table",
    "printable",
    "read_result",
    "read_results",
    "real_number",
    "text_table",
    "whole_number",
]
