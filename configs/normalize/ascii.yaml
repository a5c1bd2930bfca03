# The tutorial form: lower case, no accents, .!? split off, other non-letters dropped.
form: ascii
