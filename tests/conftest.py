import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets."""
    if "TCBRIDGE_DATA" not in os.environ:
        pytest.skip("set TCBRIDGE_DATA to the folder of public data sets")
    return Path(os.environ["TCBRIDGE_DATA"])


@pytest.fixture(scope="session")
def dataset(data_dir):
    """Load a public data set by name, with its gene annotation in `var`."""
    import pandas as pd

    import tcbridge as tc

    def load(name):
        folder = data_dir / name
        adata = tc.read(folder / "expression.csv.gz", folder / "samples.csv")
        if (folder / "genes.csv").exists():
            for column, values in pd.read_csv(folder / "genes.csv").drop(columns="gene").items():
                adata.var[column] = values.to_numpy()
        return adata

    return load


def pytest_runtest_setup(item):
    """Skip a test marked `r` without R or the packages that the marker names, unless R is required."""
    import tcbridge as tc

    for marker in item.iter_markers("r"):
        try:
            tc.r.versions("limma", *marker.args)
        except tc.MissingDependencyError as error:
            if os.environ.get("TCBRIDGE_REQUIRE_R"):
                pytest.fail(f"TCBRIDGE_REQUIRE_R is set. {error}", pytrace=False)
            pytest.skip(str(error))


@pytest.fixture
def in_r():
    """Evaluate R code of the tests' own, with keyword arguments as its variables."""
    from tcbridge.r import session

    def evaluate(code, **variables):
        parsed = session.call("parse", text=code)
        return session.call("eval", expr=parsed, envir=variables)

    return evaluate
