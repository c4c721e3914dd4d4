"""Turns, and what was done in them: worked out once, as a transcript is indexed, and kept in the catalog.

`rows` has the nouns, `recorder` makes them of messages, and `tables` stores and finds them. They hold ids, numbers and
paths; what was said stays in the archive.
"""
