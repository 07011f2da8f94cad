"""Mem0 without a language model, on our embedding model, behind the least HTTP server. `mem0.py` starts it."""

import json
import os
from http.server import BaseHTTPRequestHandler, HTTPServer

from recall.search.embedding.model import Model


class SameModel:
    def __init__(self, model):
        self.model = model

    def embed(self, text, action=None):
        return self.model.vector(text).tolist()

    def embed_batch(self, texts, action=None):
        return list(map(self.embed, texts))


def open_memory(folder, model):
    os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": folder}
    from mem0 import Memory

    unused = {"provider": "openai", "config": {"api_key": "unused"}}  # It must be named, and is never called.
    vectors = {"path": f"{folder}/vectors", "on_disk": True, "embedding_model_dims": model.dimensions}
    memory = Memory.from_config({"llm": unused, "embedder": unused, "vector_store": {"config": vectors}})
    memory.embedding_model = SameModel(model)
    return memory


def serve(port, folder, model_name):
    memory = open_memory(folder, Model(model_name))
    calls = {"/add": memory.add, "/search": memory.search, "/reset": memory.reset}

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_POST(self):
            arguments = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer = json.dumps(calls[self.path](**arguments)).encode()
            self.send_response_only(200)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

    with HTTPServer(("127.0.0.1", int(port)), Handler) as server:
        print("ready", flush=True)
        server.handle_request()  # One connection, so that it ends with its client.
