"""What an agent sees: the layout of an observation, and how to encode and decode one."""
