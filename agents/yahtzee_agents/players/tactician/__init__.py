"""The agent that plans for the win, with the solver and the cards on the table."""
