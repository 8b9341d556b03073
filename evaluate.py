"""The same as `yahtzee evaluate`."""

import sys

if __name__ == "__main__":
    sys.argv[:1] = ["yahtzee", "evaluate"]  # before the import, which guards the command's Ctrl-C
    from yahtzee_agents.cli import main

    main()
