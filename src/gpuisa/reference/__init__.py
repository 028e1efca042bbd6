"""The contents of the reference pages, read off the tables. `views` gives them their looks."""
