dice: 4
faces: 7
rolls: 4
upper_target: 20
upper_bonus: 10
joker: forced
max_yahtzee_bonuses: 1
boxes:
  Två par: {alike: [2, 2], same_face: true}
  run: {run: 3, pays: 15}
  lucky: {shows: [1, 7], pays: all}
  all alike: {alike: [4], pays: 40}
  chance: {}
  threes: {face: 3}
  sevens: {face: 7}
