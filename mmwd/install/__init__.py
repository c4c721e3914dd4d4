"""Changes to the machine outside the state folder."""
