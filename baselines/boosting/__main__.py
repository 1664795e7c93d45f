"""`python -m baselines.boosting`."""

from .command import main

if __name__ == "__main__":
    main()
