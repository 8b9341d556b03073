# Yacht Dice, as Nintendo has it.
dice: 5
faces: 6
rolls: 3
upper_target: 63
upper_bonus: 35
boxes:
  ones: {face: 1}
  twos: {face: 2}
  threes: {face: 3}
  fours: {face: 4}
  fives: {face: 5}
  sixes: {face: 6}
  choice: {}
  four_of_a_kind: {alike: [4], pays: all}
  full_house: {alike: [3, 2], same_face: true}
  small_straight: {run: 4, pays: 15}
  large_straight: {run: 5, pays: 30}
  yacht: {alike: [5], pays: 50}
