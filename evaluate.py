"""The same as `yahtzee evaluate`."""

import sys

from yahtzee_agents.cli import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
