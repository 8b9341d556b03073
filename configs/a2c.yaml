algorithm: a2c
