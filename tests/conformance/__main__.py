# SPDX-License-Identifier: MIT
"""Runs ONNX's node tests through libaccel. Fails on any wrong answer or crash."""

import argparse
import re
import sys
from collections import Counter

import onnx

from tests.conformance import manual
from tests.conformance.suite import Verdict, failures, load_cases, run_cases


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run the cases that match")
    parser.add_argument("--verbose", action="store_true", help="say why each case is refused")
    parser.add_argument("--write-manual", action="store_true", help="update docs/operators.md")
    arguments = parser.parse_args()
    if arguments.write_manual and arguments.pattern:
        parser.error("the manual needs every case")

    results = run_cases([case for case in load_cases() if re.search(arguments.pattern, case.name)])
    for result in results:
        if arguments.verbose and result.verdict == Verdict.REFUSED:
            print(f"{result.case.name}: refused: {result.message}")
    for line in failures(results):
        print(line)
    counts = Counter(result.verdict for result in results)
    summary = ", ".join(f"{counts[verdict]} {verdict.value}" for verdict in Verdict)
    print(f"{len(results)} node tests of onnx {onnx.__version__}: {summary}")
    if arguments.write_manual:
        manual.PAGE.write_text(manual.updated_page(results), encoding="utf-8")
    return 1 if failures(results) else 0


if __name__ == "__main__":
    sys.exit(main())
