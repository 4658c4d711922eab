"""A LeRobot checkpoint as a policy: `--policy lerobot:NAME_OR_FOLDER`. Only `policy` imports LeRobot."""
