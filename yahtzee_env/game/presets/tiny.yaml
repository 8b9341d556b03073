# Small enough for a table of Q-values.
dice: 3
faces: 3
rolls: 2
upper_target: 12
upper_bonus: 10
boxes:
  ones: {face: 1}
  twos: {face: 2}
  threes: {face: 3}
  straight: {run: 3, pays: 10}
  yahtzee: {alike: [3], pays: 15}
