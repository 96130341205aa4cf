"""`pevo init`'s trial of what it proposes. Only what has run, and given a score, is saved."""
