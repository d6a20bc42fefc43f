"""Sweeps: settings × seeds, on this computer or a cluster."""
