"""Observations: measurements, pressures, findings and answers."""
