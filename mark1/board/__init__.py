"""The patchboard: generation, validation, editing and file formats."""
