"""The table reader that all commands share."""
