"""What the learners share: their protocol, the common keys of a recipe, and parts to build from."""
