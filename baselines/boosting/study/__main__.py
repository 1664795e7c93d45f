"""`python -m baselines.boosting.study`."""

from .command import main

if __name__ == "__main__":
    main()
