"""Evaluating agents on shared dice, with statistics and reports."""
