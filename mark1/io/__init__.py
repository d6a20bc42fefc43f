"""Readers of users' tables and pictures, and the file paths in scenarios."""
