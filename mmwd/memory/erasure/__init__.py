"""Work out what is to be forgotten, and carry it through to the last byte."""
