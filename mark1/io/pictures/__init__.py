"""Reading users' pictures as brightness arrays, ready for the optics."""
