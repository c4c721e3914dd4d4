"""Go on with a session in another client: its history within a budget, written in that client's own form."""
