"""Commands that set up and look after mmwd on this computer."""
