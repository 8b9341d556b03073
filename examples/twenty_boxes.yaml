# Too large for the solver: Maxi Yatzy, with a higher upper target and Yahtzee bonuses.
base: maxi
upper_target: 84
max_yahtzee_bonuses: 3
