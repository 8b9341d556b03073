"""Users' learning curves beside those of the reference learners."""
