"""A hosted model on loopback."""

import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from tests.serve.stored import ANSWER

CALL = {"index": 0, "id": "c1", "type": "function", "function": {"name": "find", "arguments": "{}"}}
USAGE = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}


class MockHost(ThreadingHTTPServer):
    """Answers OpenAI's requests with `ANSWER` or, where it is offered tools, with a call."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.requests = f"http://127.0.0.1:{self.server_port}", []
        self.while_answering = lambda: None
        Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        super().__exit__(*error)


class _Handler(BaseHTTPRequestHandler):
    def log_request(self, *_):
        self.server.requests.append(self.requestline)

    def log_error(self, *_):
        """LiteLLM sends a GET as it starts, and does without the reply."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.while_answering()
        head, end = {"id": "mock", "created": 1, "model": "mock"}, {"finish_reason": "stop"}
        message = {"content": ANSWER}
        deltas = [{"content": word} for word in re.findall(r" ?\S+", ANSWER)]
        if body.get("tools"):
            deltas, end = [message := {"tool_calls": [CALL]}], {"finish_reason": "tool_calls"}
        if self.path.endswith("embeddings"):
            text = json.dumps(head | {"data": [{"index": 0, "embedding": [1.0]}], "usage": USAGE})
        elif body.get("stream"):
            # `text` is for /v1/completions.
            choices = [{"delta": delta, "text": delta.get("content", "")} for delta in deltas]
            choices.append({"delta": {}, "text": "", **end})
            chunks = [json.dumps(head | {"choices": [{"index": 0, **c}]}) for c in choices]
            text = "".join(f"data: {chunk}\n\n" for chunk in [*chunks, "[DONE]"])
        else:
            choice = {"index": 0, "message": {"role": "assistant", **message}, **end}
            choice |= {"text": ANSWER} if "prompt" in body else {}
            text = json.dumps(head | {"choices": [choice], "usage": USAGE})
        self.send_response(200)
        kind = "text/event-stream" if body.get("stream") else "application/json"
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())
