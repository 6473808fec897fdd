#!/usr/bin/env python3
"""The peer of `ringlet serve` in serving.py: ONNX Runtime behind Python's threaded HTTP server.

Example: bench/onnx_server.py model.onnx 2
"""

import io
import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from PIL import Image


class Peer:
    def __init__(self, model: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self.shape = (-1, *self.session.get_inputs()[0].shape[1:])

    def images_in(self, body: bytes, content_type: str) -> Any:
        """Of grey images at the network's size, which is all that the benchmark sends."""
        if content_type == "application/json":
            return np.array(json.loads(body)["instances"], np.float32).reshape(self.shape)
        return np.asarray(Image.open(io.BytesIO(body)), np.float32).reshape(self.shape) / 255

    def logits(self, images: Any) -> Any:
        return self.session.run(None, {"input": images})[0]


def serve(peer: Peer) -> None:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            logits = peer.logits(peer.images_in(body, self.headers["Content-Type"]))
            weights = np.exp(logits - logits.max(1, keepdims=True))
            rows = [{"classes": int(row.argmax()), "probabilities": (row / row.sum()).tolist()} for row in weights]
            reply = json.dumps({"predictions": rows}).encode()
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(reply), reply))

    ThreadingHTTPServer.request_queue_size = 1024
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        print(f"Serving on http://127.0.0.1:{server.server_port}/", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    serve(Peer(Path(sys.argv[1]), int(sys.argv[2])))
