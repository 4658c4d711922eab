"""What scenes are composed from."""
