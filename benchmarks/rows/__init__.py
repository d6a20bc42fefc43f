"""The rows of the table. Each module is a group, and each decorated function returns the jobs for one size."""
