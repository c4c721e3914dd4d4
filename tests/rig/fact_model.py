"""An OpenAI-compatible endpoint that finds the same fact in everything."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_FACT = {"date": "2023-05-07", "text": "Ann got a dog.", "subject": "Ann", "attribute": "pet", "value": "dog"}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model.asked.append((self.path, self.headers["Authorization"], body))
        time.sleep(model.delay_s)
        content = f"```json\n{json.dumps({'facts': [_FACT]})}\n```" if model.is_up else "Rex? I cannot say."
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": content}}]}).encode())


class FactModel(ThreadingHTTPServer):
    def __init__(self, is_up=False, delay_s=0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.asked, self.is_up, self.delay_s = [], is_up, delay_s
        url = f"http://127.0.0.1:{self.server_port}/v1/"
        self.settings = {"MMW_HUB_READER_URL": url, "MMW_HUB_READER_MODEL": "small", "MMW_HUB_READER_KEY": "k"}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
