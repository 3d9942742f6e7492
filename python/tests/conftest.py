import os
import subprocess

import pytest


def mindc(*args):
    return subprocess.run(
        [os.environ.get("MINDC", "mindc"), *map(str, args)], check=True, capture_output=True, text=True
    ).stdout


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MIND_CACHE_DIR", str(folder))
        yield folder
