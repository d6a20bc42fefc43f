"""The objects and functions that users call to build, train, test and store a machine."""
