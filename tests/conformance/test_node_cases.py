# SPDX-License-Identifier: MIT
"""The whole of ONNX's node test suite, and the manual's account of it."""

import pytest

from tests.conformance import manual
from tests.conformance.suite import Verdict, failures, load_cases, run_cases


@pytest.mark.slow
def test_every_case_passes_or_is_refused_as_the_manual_says():
    results = run_cases(load_cases())
    assert failures(results) == []
    assert sum(result.verdict == Verdict.PASSED for result in results) >= 900
    page = manual.PAGE.read_text(encoding="utf-8")
    assert page == manual.updated_page(results), "run `make operator-table`"
