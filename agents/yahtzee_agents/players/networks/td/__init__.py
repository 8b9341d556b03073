"""The networks of `td` as players, which plan each turn on learned afterstate values."""
