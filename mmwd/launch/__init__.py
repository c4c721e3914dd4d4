"""Find, start and greet the daemon. The shim loads this, so it imports little, and only the standard library."""
