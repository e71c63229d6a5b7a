"""A fixture model server on loopback. It labels no ticket, and as a proposer it writes a program that always says "bug"."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROPOSAL = 'Always say bug.\n```\ndef classify(row):\n    return "bug"\n```'


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = self.rfile.read(int(self.headers["content-length"])).decode()
        message = {"role": "assistant", "content": PROPOSAL if "def classify" in request else "unsure"}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": 1}}).encode())

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
