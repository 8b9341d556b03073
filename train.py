"""The same as `yahtzee train`."""

import sys

if __name__ == "__main__":
    sys.argv[:1] = ["yahtzee", "train"]  # before the import, which guards the command's Ctrl-C
    from yahtzee_agents.cli import main

    main()
