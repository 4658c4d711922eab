"""What a command and the Python call share: from the options as they were given to a run or a comparison."""
