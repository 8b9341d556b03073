"""The exact solution for two players. A value is a share of the win, and a tie counts a half."""
