# Maxi Yatzy, by the Finnish rules.
dice: 6
faces: 6
rolls: 3
upper_target: 75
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
  three_pairs: {alike: [2, 2, 2]}
  three_of_a_kind: {alike: [3]}
  four_of_a_kind: {alike: [4]}
  five_of_a_kind: {alike: [5]}
  small_straight: {shows: [1, 2, 3, 4, 5]}
  large_straight: {shows: [2, 3, 4, 5, 6]}
  full_straight: {run: 6}
  full_house: {alike: [3, 2]}
  two_triples: {alike: [3, 3]}
  tower: {alike: [4, 2]}
  chance: {}
  six_alike: {alike: [6], pays: 100}
