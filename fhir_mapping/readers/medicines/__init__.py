"""Medicines: what was ordered, supplied, stopped or not tolerated."""
