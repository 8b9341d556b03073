"""The learners, each in a folder, and the parts that they share."""
