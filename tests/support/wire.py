"""A scripted model for real host CLIs. It streams in the three APIs that they speak."""

import json
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler

from support.server import Loopback


@dataclass
class Shell:
    command: str


@dataclass
class Write:
    path: str
    text: str


@dataclass
class Read:
    path: str


@dataclass
class Error:
    status: int
    body: dict
    headers: tuple = ()


class Turn:
    """One request. `step` counts the tool results in it."""

    def __init__(self, body):
        self.body = body
        self.text = json.dumps(body, ensure_ascii=False)
        tools = (tool.get("function", tool) for tool in body.get("tools") or ())
        self.tools = {
            tool.get("name"): tool.get("input_schema") or tool.get("parameters") or {} for tool in tools
        }
        self.step = sum(self.text.count(mark) for mark in _RESULTS)

    def call_for(self, action):
        """The action as a call of whichever tool this host offers for it."""
        if isinstance(action, Read):
            return "Read", {"file_path": action.path}
        if isinstance(action, Write):
            for name in self.tools.keys() & {"Write", "write", "write_file"}:
                key = next(key for key in self.tools[name]["properties"] if "path" in key.lower())
                return name, {key: action.path, "content": action.text}
            action = Shell(f"cat > '{action.path}' <<'END'\n{action.text}END")
        (name,) = self.tools.keys() & {"Bash", "bash", "terminal", "exec", "exec_command"}
        if name == "exec_command":
            return name, {"cmd": action.command, "yield_time_ms": 30_000}
        described = {"description": "A step"} if "description" in self.tools[name]["properties"] else {}
        return name, {"command": action.command, **described}


_RESULTS = ('"type": "tool_result"', '"type": "function_call_output"', '"role": "tool"')


class HostModel(Loopback):
    """`script` turns a `Turn` into text, an action or an `Error`. Each reply costs 100 tokens."""

    def __init__(self):
        super().__init__(_Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = lambda turn: "Done."
        self.turns = []

    def play(self, *steps):
        """Take these steps in each conversation. The last is its closing text."""
        self.script = lambda turn: (
            "PASS" if "You are the verifier" in turn.text else steps[min(turn.step, len(steps) - 1)]
        )

    def heard(self, text):
        return any(text in turn.text for turn in self.turns)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(404, "application/json", "{}")

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        speak = _APIS.get(self.path.partition("?")[0].rpartition("/")[2])
        if not speak:
            return self.do_GET()
        self.server.turns.append(turn := Turn(body))
        reply = self.server.script(turn)
        if isinstance(reply, Error):
            return self._send(
                reply.status,
                "application/json",
                json.dumps({"type": "error", "error": reply.body}),
                reply.headers,
            )
        text, call = (reply, None) if isinstance(reply, str) else ("", turn.call_for(reply))
        events = speak(text, call, f"call_{uuid.uuid4().hex[:12]}", body["model"])
        frames = (
            f"event: {one.get('type')}\n" * ("type" in one) + f"data: {json.dumps(one)}\n\n" for one in events
        )
        return self._send(200, "text/event-stream", "".join(frames) + "data: [DONE]\n\n" * (speak is _chat))

    def _send(self, status, kind, text, headers=()):
        self.send_response(status)
        for name, value in (("Content-Type", kind), ("Content-Length", len(text.encode())), *headers):
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *args):
        pass


def _messages(text, call, name, model):
    message = {
        "id": f"msg_{name}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [],
        "usage": {"input_tokens": 80, "output_tokens": 1},
    }
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    if call:
        block = {"type": "tool_use", "id": name, "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    yield {"type": "message_start", "message": message}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use" if call else "end_turn"},
        "usage": {"output_tokens": 20},
    }
    yield {"type": "message_stop"}


def _responses(text, call, name, model):
    item = {
        "type": "message",
        "id": f"msg_{name}",
        "role": "assistant",
        "content": [{"type": "output_text", "text": text}],
    }
    if call:
        item = {"type": "function_call", "call_id": name, "name": call[0], "arguments": json.dumps(call[1])}
    usage = {"input_tokens": 80, "output_tokens": 20, "total_tokens": 100}
    yield {"type": "response.created", "response": {"id": name}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": name, "usage": usage}}


def _chat(text, call, name, model):
    head, delta = (
        {"id": name, "object": "chat.completion.chunk", "created": 1, "model": model},
        {"content": text},
    )
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        delta = {"tool_calls": [{"index": 0, "id": name, "type": "function", "function": function}]}
    yield {**head, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
    yield {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}]}
    yield {
        **head,
        "choices": [],
        "usage": {"prompt_tokens": 80, "completion_tokens": 20, "total_tokens": 100},
    }


_APIS = {"messages": _messages, "responses": _responses, "completions": _chat}
