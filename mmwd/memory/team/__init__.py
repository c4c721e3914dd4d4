"""Colleagues' work beside one's own: what a share shows, the questions, and the merging of answers."""
