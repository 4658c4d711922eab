"""The Python environments that simwire builds under SIMWIRE_HOME: its own, and one for each simulator."""
