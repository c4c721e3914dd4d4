"""Masks in what is already stored."""
