"""Every test runs with its own caches, and with the Hub clients pointed at a loopback server."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from fake_hub import TOKEN, FakeHub

# The Hub clients read their settings when they are imported, so this cannot wait for a fixture.
HOME = Path(tempfile.mkdtemp(prefix="noniid-data-tests-"))
HUB = FakeHub()
for name in [name for name in os.environ if name.startswith("HF_") or name == "NONIID_DATA_ROOT"]:
    del os.environ[name]
os.environ.update(
    NONIID_DATA_CACHE=str(HOME / "cache"),
    HF_HOME=str(HOME / "huggingface"),
    HF_ENDPOINT=HUB.address,
    HF_TOKEN=TOKEN,
    HF_HUB_DISABLE_XET="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_UPDATE_CHECK="1",
    HF_UPDATE_DOWNLOAD_COUNTS="0",
    FLWR_TELEMETRY_ENABLED="0",
    OMP_NUM_THREADS="1",  # the tests run side by side
    NO_PROXY="127.0.0.1",
    no_proxy="127.0.0.1",
)


def pytest_unconfigure():
    shutil.rmtree(HOME, ignore_errors=True)


@pytest.fixture
def hub():
    HUB.faults.clear()
    HUB.log.clear()
    return HUB


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("NONIID_DATA_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("NONIID_DATA_TEST_DATA does not name the folder of real data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def cases(real_data):
    if not (real_data.parent / "cases").is_dir():
        pytest.skip("there is no folder of cases beside the real data")
    return real_data.parent / "cases"


@pytest.fixture
def cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NONIID_DATA_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def command(capsys):
    """Run a `main` in this process. Gives its output, or with `fails` its error message."""

    def run(main, *arguments, fails=False):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        assert bool(stop.value.code) == fails, stop.value.code
        return str(stop.value.code) if fails else capsys.readouterr().out

    return run


@pytest.fixture
def cli(command):
    from noniid_data.cli import main

    return lambda *arguments, **options: command(main, *arguments, **options)
