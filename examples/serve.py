"""serve.py WIDTH: serves a model of that width on all visible GPUs, at the port $TINYLM_PORT."""

import os
import sys

from tinylm import devices
from tinylm.model import Model
from tinylm.server import make_server

if __name__ == "__main__":
    model = Model(int(sys.argv[1]), gpus=len(devices.visible()))
    make_server(model, int(os.environ["TINYLM_PORT"])).serve_forever()
