"""One folder for each simulator, whose `FAMILY` declares all that the rest of simwire may know of it."""
