"""These tests need other tools, and skip without them. `.ci/integrations` installs and runs all."""

import os
from pathlib import Path

import pytest

from tests.integrations.mocks import MockHost

LITELLM_FILES = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS")
QUIET_AND_LOCAL = {
    **{f"LITELLM_LOCAL_{name}": "True" for name in (*LITELLM_FILES, "POLICY_TEMPLATES")},
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
    "HF_HUB_OFFLINE": "1",
    "OMP_NUM_THREADS": "1",
}


@pytest.fixture(scope="package")
def environments():
    if not (folder := os.environ.get("HALLUSCOPE_INTEGRATIONS_ENV")):
        pytest.skip("run .ci/integrations, which sets HALLUSCOPE_INTEGRATIONS_ENV")
    return Path(folder).resolve()


@pytest.fixture(scope="package")
def variables(environments, tmp_path_factory):
    """A tool's whole environment. Its HTTP proxy is a mock, which must get no request."""
    with MockHost() as outside:
        proxied = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), outside.url)
        proxied |= {"NO_PROXY": "127.0.0.1", "AIOHTTP_TRUST_ENV": "True"}
        home = str(tmp_path_factory.mktemp("home"))
        yield {"PATH": os.defpath, "HOME": home, **QUIET_AND_LOCAL, **proxied}
    assert outside.requests == []
