"""The CKD-EPI 2021 creatinine equation, for adults."""


def egfr(creatinine_mg_dl: float, age: float, female: bool) -> float:
    """Estimated glomerular filtration rate in mL/min/1.73 m²."""
    knee, exponent_below, factor = (0.7, -0.241, 1.012) if female else (0.9, -0.302, 1)
    scaled = creatinine_mg_dl / knee
    rate: float = 142 * scaled ** (exponent_below if scaled < 1 else -1.2) * 0.9938**age * factor
    return rate
