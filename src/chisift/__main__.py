"""``python -m chisift``."""

from chisift.cli import main

if __name__ == "__main__":
    main()
