"""The part of ClickHouse's HTTP interface that the driver uses, in front of chdb, which has none.

Queries, formats, types and deduplication are the real engine's. Usage: front.py PORT DIRECTORY
"""
import base64
import http.server
import os
import re
import sys
import tempfile
import threading
import urllib.parse

from chdb import session

os.makedirs(sys.argv[2], exist_ok=True)
os.chdir(sys.argv[2])
engine = session.Session(sys.argv[2])
lock = threading.Lock()
NOT_SETTINGS = {"database", "default_format", "query_id", "wait_end_of_query", "session_id", "session_timeout", "session_check"}
INSERT = re.compile(rb"(INSERT INTO [^\n]*) FORMAT (RowBinary\w*)\n")


def run(parameters, body):
    settings = {name: value for name, value in parameters.items() if name not in NOT_SETTINGS}
    engine.query(f"USE `{parameters.get('database', 'default')}`")
    try:
        if settings:
            engine.query("SET " + ", ".join(f"{name} = '{value}'" for name, value in settings.items()))
        insert = INSERT.match(body)
        if not insert:
            return engine.query(body.decode(), parameters.get("default_format", "TabSeparated")).bytes()
        with tempfile.NamedTemporaryFile() as rows:
            rows.write(body[insert.end():])
            rows.flush()
            engine.query(f"{insert[1].decode()} FROM INFILE '{rows.name}' FORMAT {insert[2].decode()}")
        return b""
    finally:
        if settings:
            engine.query("SET " + ", ".join(name + " = DEFAULT" for name in settings))


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, answer = 403, b"Code: 516. Authentication failed"
        if self.headers["Authorization"] == "Basic " + base64.b64encode(b"mill:mill-secret").decode():
            try:
                with lock:
                    status, answer = 200, run(dict(urllib.parse.parse_qsl(self.path.partition("?")[2])), body)
            except Exception as refusal:  # noqa: BLE001 (every error is an answer)
                status, answer = 500, str(refusal).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
