"""Serve a trained folder over HTTP on this machine. It needs the folder's requirements, and not autopipe.

    python serve.py scorer 8000
    curl localhost:8000 --data '[{"area": 80, "town": "Delft"}]'

`model.export_model("scorer")` writes the folder. For real traffic, call `predict` from your own web framework.
"""

import importlib
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

MOST_BYTES = 10_000_000

folder, port = Path(sys.argv[1]).resolve(), int(sys.argv[2])
sys.path.insert(0, str(folder.parent))
model = importlib.import_module(folder.name).load()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        try:
            size = int(self.headers.get("Content-Length", 0))
            if not 0 < size <= MOST_BYTES:
                raise ValueError(f"Send a row, or a list of rows, as JSON of at most {MOST_BYTES:,} bytes.")
            rows = json.loads(self.rfile.read(size))
            self.reply(200, {"predictions": model.predict(rows).tolist()})
        except (TypeError, ValueError) as error:
            self.reply(400, {"error": str(error)})

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


server = HTTPServer(("127.0.0.1", port), Handler)
print(f"Serving on http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
