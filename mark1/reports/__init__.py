"""HTML reports, notebook output and signal traces."""
