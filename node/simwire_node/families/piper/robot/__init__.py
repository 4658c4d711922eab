"""The PiPER-X arm, and what it is mounted on."""
