# For experiments that take a minute.
dice: 4
faces: 4
rolls: 3
upper_target: 25
upper_bonus: 15
boxes:
  ones: {face: 1}
  twos: {face: 2}
  threes: {face: 3}
  fours: {face: 4}
  three_of_a_kind: {alike: [3], pays: all}
  two_pairs: {alike: [2, 2], pays: 12}
  straight: {run: 4, pays: 20}
  yahtzee: {alike: [4], pays: 25}
  chance: {}
