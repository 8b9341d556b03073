# Yahtzee as families play it.
dice: 5
faces: 6
rolls: 3
upper_target: 63
upper_bonus: 35
joker: none
max_yahtzee_bonuses: 3
in_order: false
boxes:
  ones: {face: 1}
  twos: {face: 2}
  threes: {face: 3}
  fours: {face: 4}
  fives: {face: 5}
  sixes: {face: 6}
  three_of_a_kind: {alike: [3], pays: all}
  four_of_a_kind: {alike: [4], pays: all}
  full_house: {alike: [3, 2], pays: 25}
  small_straight: {run: 4, pays: 30}
  large_straight: {run: 5, pays: 40}
  yahtzee: {alike: [5], pays: 50}
  chance: {}
