import json
import os
import threading
import urllib.error
import urllib.request

import pytest

from tinylm.model import Model
from tinylm.server import make_server


@pytest.fixture(scope="module")
def get():
    port = int(os.environ["TINYLM_PORT"])
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with make_server(Model(), port) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield lambda path: json.load(without_proxy.open(f"http://127.0.0.1:{port}{path}"))
        server.shutdown()


def test_the_server_answers_as_the_model_does(get):
    assert get("/generate?token=65&count=5") == Model().generate(65, 5)


@pytest.mark.parametrize("query", ["", "token=A&count=1", "token=999&count=1"])
def test_a_bad_request_is_refused(get, query):
    with pytest.raises(urllib.error.HTTPError, match="400"):
        get(f"/generate?{query}")
