"""The networks, their files, and the agents that play them."""
