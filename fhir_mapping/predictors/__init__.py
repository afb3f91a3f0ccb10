"""Every input of the models and the advice, each declared once beside its rule.

The queries, `--set`, the JSON, the table, the app and the manual's page follow from these.
"""

from collections.abc import Iterable
from types import ModuleType

from fhir_mapping.investigations import Investigation
from fhir_mapping.predictors import (
    demographics,
    family_history,
    kidney_series,
    measurements,
    plan_inputs,
    smoking,
)
from fhir_mapping.predictors.base import Predictor
from fhir_mapping.predictors.conditions import (
    diagnoses,
    disease_locations,
    exclusions,
    prescribing_checks,
    trial_criteria,
)
from fhir_mapping.predictors.medicines import medications, statin_history
from fhir_mapping.predictors.pressure import blood_pressure, out_of_office

RULES_VERSION = "5"  # raise it with any change that can alter a finding or the advice


def _declared_in(*modules: ModuleType) -> tuple[Predictor, ...]:
    values = (value for module in modules for value in vars(module).values())
    return tuple(value for value in values if isinstance(value, Predictor))


# In the order in which they are shown. They are worked out in the order that their rules need.
PREDICTORS = _declared_in(
    *(demographics, smoking, family_history, blood_pressure, measurements),
    *(diagnoses, medications, exclusions, disease_locations, trial_criteria),
    *(plan_inputs, prescribing_checks, out_of_office, statin_history, kidney_series),
)
BY_NAME = {predictor.name: predictor for predictor in PREDICTORS}


def tests_for(names: Iterable[str]) -> list[Investigation]:
    """What would fill these blanks, each once."""
    return list(dict.fromkeys(test for name in names if (test := BY_NAME[name].measured_by)))
