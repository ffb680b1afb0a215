"""One module for each subcommand, whose `command` function is the subcommand."""
