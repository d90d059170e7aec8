"""These tests ask the server that manifests/model-matrix.yaml starts for each model."""

import json
import os
import urllib.request

import pytest


@pytest.fixture
def generate():
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    address = f"http://127.0.0.1:{os.environ['TINYLM_PORT']}/generate"
    return lambda token, count: json.load(
        without_proxy.open(f"{address}?token={token}&count={count}")
    )
