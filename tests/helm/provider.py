"""A provider on 127.0.0.1:9000: it summarises as Anthropic, and extracts nothing as OpenAI."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SUMMARY = {
    "type": "message",
    "role": "assistant",
    "content": [{"type": "text", "text": "<summary>Work is under way.</summary>"}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 100, "output_tokens": 10},
}
EXTRACTION = {
    "choices": [
        {"message": {"role": "assistant", "content": '{"moves": []}'}, "finish_reason": "stop"}
    ],
    "usage": {"prompt_tokens": 100, "completion_tokens": 10},
}


class Provider(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        if self.path == "/v1/messages":
            self.reply(200, SUMMARY)
        elif self.path != "/v1/chat/completions":
            self.reply(404, {})
        elif self.headers["authorization"] == "Bearer route-key":
            self.reply(200, EXTRACTION)
        else:
            self.reply(401, {})

    def reply(self, status: int, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", 9000), Provider).serve_forever()
