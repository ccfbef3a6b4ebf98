"""Records and errors that every other folder shares."""
