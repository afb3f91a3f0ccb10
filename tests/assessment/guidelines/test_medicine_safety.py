"""Current drugs that are unsafe."""

import pytest

from tests.assessment.charts import GUIDELINES, PLANNING, PREGNANT, adult, steps
from tests.support import assessed

STATIN, ACE, ARB = "Simvastatin 20mg", "Lisinopril 10mg", "Losartan 50mg"


@pytest.mark.parametrize("guideline", GUIDELINES)
@pytest.mark.parametrize(
    ("entries", "results", "urgency"),
    [
        ([STATIN, ACE], {}, None),
        ([STATIN], {"alt": 119}, None),
        ([STATIN], {"alt": 120}, "week"),
        ([STATIN], {"ck": 1000}, None),
        ([STATIN], {"ck": 1001}, "week"),
        ([STATIN, "Clarithromycin 500mg"], {}, "week"),
        ([STATIN, PLANNING], {}, "routine"),
        ([ARB, PLANNING], {}, "routine"),
        ([STATIN, ACE, PREGNANT], {}, "today"),
        ([ACE, ARB], {}, "routine"),
    ],
)
def test_an_unsafe_drug_is_named(guideline, entries, results, urgency):
    found = steps(assessed(adult(38, *entries, **results), guideline=guideline), "medicine_safety")
    assert [(each.action, each.urgency) for each in found] == (
        [("stop", urgency)] if urgency else []
    )
    assert all(entries[0].split()[0].lower() in each.summary for each in found)
