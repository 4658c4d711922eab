"""Windows: the viewer and teleoperation."""
