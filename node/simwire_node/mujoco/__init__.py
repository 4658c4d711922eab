"""MuJoCo as a simulator that families share: its base class, its renderers, changed looks and geometry truth."""
