# Scandinavian Yatzy.
dice: 5
faces: 6
rolls: 3
upper_target: 63
upper_bonus: 50
boxes:
  ones: {face: 1}
  twos: {face: 2}
  threes: {face: 3}
  fours: {face: 4}
  fives: {face: 5}
  sixes: {face: 6}
  one_pair: {alike: [2]}
  two_pairs: {alike: [2, 2]}
  three_of_a_kind: {alike: [3]}
  four_of_a_kind: {alike: [4]}
  small_straight: {shows: [1, 2, 3, 4, 5]}
  large_straight: {shows: [2, 3, 4, 5, 6]}
  full_house: {alike: [3, 2]}
  chance: {}
  yatzy: {alike: [5], pays: 50}
