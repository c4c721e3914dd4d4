"""One file for each client, named as the client is, with one subclass of `Client` of that name. Nothing lists them."""
