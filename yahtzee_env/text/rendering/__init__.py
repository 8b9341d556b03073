"""Dice and score cards, as text and as pictures."""
