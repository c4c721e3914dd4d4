"""Read the work in sessions. `conversation` is the way in: a transcript's turns, and the steps of each."""
