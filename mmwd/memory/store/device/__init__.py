"""What only a device keeps beside its archive. None of it is synced."""
