"""The `simwire` command. The command line is public; these modules are private."""
