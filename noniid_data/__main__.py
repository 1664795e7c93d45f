"""`python -m noniid_data`."""

from .cli import main

main()
