"""What each family's scores are defined on, as data: one folder a family. Private."""
