import os

import pytest
from hypothesis import settings

# FUZZ_EXAMPLES=5000 makes every property test search further.
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 40))
settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=EXAMPLES, database=None
)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def _clean_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("HEARTCARDS_")]:
            patch.delenv(name)
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield
