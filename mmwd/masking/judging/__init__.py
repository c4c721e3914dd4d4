"""Read a name and the value beside it, and judge whether they make a credential."""
