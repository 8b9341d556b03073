game: versus
start_from: ppo
