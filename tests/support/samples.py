"""Recordings of the real services. They belong to others, so they are not part of this project."""

import os
from pathlib import Path

import pytest

_BESIDE_THE_CHECKOUT = Path(__file__).parents[3] / "shared" / "vendors" / "samples"
SAMPLES = Path(os.environ.get("CROSSQUOTE_SAMPLES", _BESIDE_THE_CHECKOUT))

needs_samples = pytest.mark.skipif(
    not SAMPLES.is_dir(), reason="no recorded vendor replies; CROSSQUOTE_SAMPLES names their folder"
)
