"""What a family, a track and a plan declare. Nothing here loads a simulator."""
