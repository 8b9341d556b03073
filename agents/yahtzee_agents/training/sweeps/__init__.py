"""Sweeps: many training runs from one file."""
