"""relay.py PORT HUB_URL KEY: pass requests on to a hub with a key added, for clients that cannot send one."""

import http.client
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Relay(BaseHTTPRequestHandler):
    def do_POST(self):
        hub = http.client.HTTPConnection(sys.argv[2].removeprefix("http://"))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hub.request(self.command, self.path, body, {**self.headers, "Authorization": f"Bearer {sys.argv[3]}"})
        answer = hub.getresponse()
        self.send_response(answer.status)
        for name, value in answer.getheaders():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.read())

    do_GET = do_DELETE = do_POST


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Relay)
    print("ready", flush=True)
    server.serve_forever()
