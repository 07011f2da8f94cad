"""A local server that speaks OpenAI's chat protocol, and answers from a script."""

import json
import re
import select
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def says(text, *, pause=0, finish="stop", hold=None):
    """Streams `text` word by word. `finish` may also be "length", "break" (drop the line) or "hang".

    The last word waits for the event `hold`.
    """

    def answer(wire):
        wire.stream([{"content": word} for word in re.findall(r"\s*\S+\s*", text)], finish, pause, hold)

    return answer


def calls(name, arguments):
    """Calls a tool. Arguments given as a string are sent as they are."""
    raw = arguments if isinstance(arguments, str) else json.dumps(arguments)

    def answer(wire):
        head = {"id": f"call_{len(wire.server.requests)}", "type": "function", "function": {"name": name}}
        parts = [head, {"function": {"arguments": raw[:5]}}, {"function": {"arguments": raw[5:]}}]
        wire.stream([{"tool_calls": [{"index": 0, **part}]} for part in parts], "tool_calls")

    return answer


def streams(*deltas, finish="stop"):
    return lambda wire: wire.stream(list(deltas), finish)


def fails(status, message="Something went wrong", **headers):
    return sends(json.dumps({"error": {"message": message}}), status=status, **headers)


def sends(body, content_type="application/json", status=200, **headers):
    def answer(wire):
        wire.begin(status, {"Content-Type": content_type, "Content-Length": len(body.encode()), **headers})
        wire.wfile.write(body.encode())

    return answer


def silence(wire):
    wire.hang()


def depending(choose):
    """Answers with `choose(request_body)`, which gives a string or any other answer."""
    return lambda wire: wire.answer(choose(wire.body))


class ModelServer(ThreadingHTTPServer):
    """Gives the scripted answers in order, and the last one from then on. A plain string stands for `says`."""

    request_queue_size = 256

    def __init__(self, *answers):
        super().__init__(("127.0.0.1", 0), Wire)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.closing, self.lock = False, threading.Lock()
        self.script(*answers or ["NONE"])

    def script(self, *answers):
        self.answers = list(answers)
        self.requests = []  # Each body, with its "authorization" header added.
        self.headers = []  # Of each request.
        self.hung_up = []  # The requests that the client cancelled.

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *problem):
        self.closing = True
        self.shutdown()
        self.server_close()


class Wire(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions":
            return self.answer(fails(404, "No such path"))
        with self.server.lock:
            answers, hung_up = self.server.answers, self.server.hung_up
            self.server.requests.append(self.body | {"authorization": self.headers["Authorization"]})
            self.server.headers.append(dict(self.headers))
            answer = answers.pop(0) if len(answers) > 1 else answers[0]
        try:
            self.answer(answer)
        except ConnectionError:
            hung_up.append(self.body)
            raise

    def answer(self, answer):
        (says(answer) if isinstance(answer, str) else answer)(self)

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def stream(self, deltas, finish, pause=0, hold=None):
        self.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for delta in [{"role": "assistant"}, *deltas]:
            if hold and delta is deltas[-1]:
                hold.wait(120)
            self.event(choices=[{"index": 0, "delta": delta, "finish_reason": None}])
            time.sleep(pause)
        if finish == "hang":
            self.hang()
        if finish in ("break", "hang"):
            self.close_connection = True
            return
        self.event(choices=[{"index": 0, "delta": {}, "finish_reason": finish}])
        usage = {"prompt_tokens": len(json.dumps(self.body["messages"])) // 4, "completion_tokens": len(deltas)}
        self.event(choices=[], usage=usage)
        self.chunk(b"data: [DONE]\n\n")
        self.chunk(b"")

    def event(self, **fields):
        chunk = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 0, "model": self.body["model"]}
        self.chunk(f"data: {json.dumps(chunk | fields)}\n\n".encode())

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def hang(self):
        self.close_connection = True
        while not self.server.closing:
            if select.select([self.connection], [], [], 0.5)[0]:
                raise ConnectionResetError

    def log_message(self, *arguments):
        pass
