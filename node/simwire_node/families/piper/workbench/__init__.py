"""Tools for writing a task: `python -m simwire_node.families.piper.workbench --help`."""
