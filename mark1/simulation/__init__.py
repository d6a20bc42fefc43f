"""The machine in time: SimPy processes, probes, faults, the `Machine` facade and its file."""
