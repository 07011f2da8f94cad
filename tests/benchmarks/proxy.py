"""What the proxy adds before the first token, beside a turn over the API, and what open streams cost other chats."""

import argparse
import asyncio
import json
import multiprocessing
import random
import socket
import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

from tests.benchmarks.gateways import ACTS, PLACES, THINGS, WARM_UP
from tests.console import Console, free_port

REPLY = "Noted."


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1000, help="messages that each of the two people has stored")
    parser.add_argument("--calls", type=int, default=200)
    parser.add_argument("--streams", type=int, default=200)
    parser.add_argument("--tokens", type=int, default=10, help="that each open stream gets in a second")
    options = parser.parse_args()
    port = free_port()
    model = multiprocessing.Process(target=serve_model, args=(port, options.tokens), daemon=True)
    model.start()
    with (
        tempfile.TemporaryDirectory() as folder,
        Console(Path(folder) / "data", MODEL_URL=f"http://127.0.0.1:{port}/v1") as console,
    ):
        measure(console, port, options)
    model.terminate()


def measure(console, model_port, options):
    pick = random.Random(7).choice
    console.api.policy(mode="off")  # Or the stand-in would be the sub-agent too. Search still runs, for pointers.
    key = console.run("key", "create", "bench", "--role", "proxy", "--agent", "main").stdout.strip()
    for number in range(options.size):
        text = f"We {pick(ACTS)} the {pick(THINGS)} in {pick(PLACES)}, ticket {number}."
        for person in ("api", "proxy"):
            console.api.tell(text, where(person, "past"))
    console.settle(3600)
    port = int(console.url.rpartition(":")[2])
    to_console, to_model = connected(port), connected(model_port)

    def one_round(number, history):
        text = f"What did we do about the {pick(THINGS)} in {pick(PLACES)}, {number}?"
        messages = [*history, {"role": "user", "content": text}]
        request = {"model": "m", "messages": messages, "user": "proxy", "stream": True}
        chat = where("api", str(number // 10))
        turn = {"chat": chat, "text": text, "turn_id": str(number), "history_length": len(history)}
        times = {"the model alone": first_line(to_model, "/v1/chat/completions", request, key)}
        times["a turn over the API"] = first_line(to_console, "/api/v1/turns", turn, console.key)
        console.api.reply(REPLY, str(number), chat)
        times["through the proxy"] = first_line(to_console, "/v1/chat/completions", request, key)
        history[:] = [*messages, {"role": "assistant", "content": REPLY}] if (number + 1) % 10 else []
        return times

    def report(title, first):
        history = []
        rounds = [one_round(first + number, history) for number in range(WARM_UP + options.calls)][WARM_UP:]
        print(title)
        for name in rounds[0]:
            cuts = statistics.quantiles([each[name] for each in rounds], n=20)
            print(f"  {name:22} p50 {cuts[9]:6.1f} ms   p95 {cuts[18]:6.1f} ms")
        beyond = [each["through the proxy"] - each["the model alone"] - each["a turn over the API"] for each in rounds]
        print(f"  {'added beyond a turn':22} p50 {statistics.median(beyond):6.1f} ms")

    report("To the first token, in conversations of ten messages", 0)
    with ExitStack() as streams:
        for number in range(options.streams):
            wire = streams.enter_context(closing(connected(port)))
            request = {"model": "endless", "messages": [{"role": "user", "content": "Go"}], "user": f"u{number}"}
            post(wire, "/v1/chat/completions", request | {"stream": True}, key).readline()
        report(f"Beside {options.streams} open streams of {options.tokens} tokens a second", 10 * options.calls)


def where(person, session):
    return {"agent": "main", "session_key": f"agent:main:{person}-{session}", "chat_id": person, "sender_id": person}


def connected(port):
    wire = HTTPConnection("127.0.0.1", port)
    wire.connect()
    wire.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return wire


def post(wire, path, body, key):
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    wire.request("POST", path, json.dumps(body).encode(), headers)
    response = wire.getresponse()
    assert response.status == 200, response.read()
    return response


def first_line(wire, path, body, key):
    started = time.perf_counter()
    response = post(wire, path, body, key)
    response.readline()
    elapsed = (time.perf_counter() - started) * 1000
    response.read()
    return elapsed


def serve_model(port, tokens):
    """A stand-in that costs little. The model "endless" goes on for ten minutes, and any other answers at once."""

    def chunk(data):
        return b"%x\r\ndata: %s\n\n\r\n" % (len(data) + 8, data)

    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
    token = chunk(json.dumps({"choices": [{"index": 0, "delta": {"content": REPLY}}]}).encode())

    async def answer(reader, writer):
        while not writer.is_closing() and not reader.at_eof():
            try:
                headers = (await reader.readuntil(b"\r\n\r\n")).lower()
            except (asyncio.IncompleteReadError, ConnectionError):
                break
            body = await reader.readexactly(int(headers.partition(b"content-length:")[2].split()[0]))
            writer.write(head + token)
            for _ in range(600 * tokens if b'"endless"' in body else 0):
                await asyncio.sleep(1 / tokens)
                if reader.at_eof() or writer.is_closing():
                    return writer.close()
                writer.write(token)
            writer.write(chunk(b"[DONE]") + b"0\r\n\r\n")
        writer.close()

    async def serve():
        await (await asyncio.start_server(answer, "127.0.0.1", port, backlog=1024)).serve_forever()

    asyncio.run(serve())
