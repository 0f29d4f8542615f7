"""An OpenAI-compatible server on loopback, whose replies a test decides."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def verdict(hallucination=0, coherence=100, declines=False):
    return json.dumps(
        {"hallucination": hallucination, "coherence": coherence, "declines": declines}
    )


def judged(request):
    return json.loads(request["messages"][-1]["content"])


@contextmanager
def serving(reply, retry_after=0.001):
    """`reply(request)` gives the message's text, an HTTP status, or a whole body as bytes.

    It may also give a status and an error object. With a `retry_after` of None, no reply has that
    header.
    """
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            sent = {"key": self.headers["Authorization"], "headers": str(self.headers)}
            requests.append(request | sent | {"path": self.path})
            answer, status = reply(request), 200
            if isinstance(answer, int):
                status, body = answer, {"error": {"message": self.headers["Authorization"]}}
            elif isinstance(answer, tuple):
                status, body = answer[0], {"error": answer[1]}
            else:
                body = {"choices": [{"message": {"role": "assistant", "content": answer}}]}
            content = answer if isinstance(answer, bytes) else json.dumps(body).encode()
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(content)))
                if retry_after is not None:
                    self.send_header("Retry-After", str(retry_after))
                self.end_headers()
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", requests
        finally:
            server.shutdown()
