"""A generated shop on the local servers. Every name and figure in it is made up."""
