"""The same as `yahtzee train`."""

import sys

from yahtzee_agents.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
