# SPDX-License-Identifier: MIT

from tests.support.command import ROOT
from tests.support.installed import check_python_package


def test_python_package_from_a_git_url(tmp_path):
    check_python_package(f"git+{ROOT.as_uri()}", tmp_path)
