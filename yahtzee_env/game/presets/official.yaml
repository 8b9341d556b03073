# Yahtzee by the publisher's rule book.
base: classic
joker: forced
max_yahtzee_bonuses: null
