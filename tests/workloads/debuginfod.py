"""A debuginfod server on the loopback: debuginfod.py answer|hang PORT_FILE.

It knows one build id, whose debug file is ./app.debug, and logs requests to ./requests.
"""

import http.server
import pathlib
import sys
import threading


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        with open("requests", "a") as log:
            print(self.path, file=log)
        if sys.argv[1] == "hang":
            threading.Event().wait()
        if self.path != "/buildid/ab12345678/debuginfo":
            self.send_error(404)
            return
        content = pathlib.Path("app.debug").read_bytes()
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
pathlib.Path(sys.argv[2]).write_text(str(server.server_port))
server.serve_forever()
