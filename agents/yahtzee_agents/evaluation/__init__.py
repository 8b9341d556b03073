"""Playing agents on shared dice, and saying how they did."""
