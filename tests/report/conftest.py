"""Session-wide caches of the sample runs and of their reports."""

from functools import cache

import pytest

from tests.report.samples import RUN_BUILDERS, RenderedReport


@pytest.fixture(scope="session")
def get_result():
    return cache(lambda kind: RUN_BUILDERS[kind]())


@pytest.fixture(scope="session")
def get_report(get_result):
    return cache(lambda kind: RenderedReport(get_result(kind)))
