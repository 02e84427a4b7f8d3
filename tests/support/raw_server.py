"""An MCP server in plain JSON-RPC, for messages that the SDK would drop, correct or refuse."""

import itertools
import queue
import threading
from dataclasses import dataclass, field

HANDSHAKE = "2025-11-25"
STATELESS = "2026-07-28"
ERAS = (HANDSHAKE, STATELESS)
PROTOCOL = "io.modelcontextprotocol/"
CACHEABLE = {
    "server/discover",
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
    "resources/read",
}


class RpcError(Exception):
    def __init__(self, code, message, **more):
        self.error = {"code": code, "message": message, **more}


def notification(method, params):
    return {"jsonrpc": "2.0", "method": method, "params": params}


@dataclass(eq=False)
class Peer:
    """One client. `send` carries the messages that belong to no request."""

    send: object = lambda message: None
    initialized: bool = False
    capabilities: dict = field(default_factory=dict)
    calls: dict = field(default_factory=dict)


@dataclass(eq=False)
class Call:
    server: "RawServer"
    peer: Peer
    message: dict
    send: object
    cancelled: threading.Event = field(default_factory=threading.Event)

    @property
    def params(self):
        return self.message.get("params") or {}

    @property
    def meta(self):
        return self.params.get("_meta") or {}

    @property
    def arguments(self):
        return self.params.get("arguments") or {}

    @property
    def stateless(self):
        return not self.peer.initialized and self.message["method"] != "initialize"

    @property
    def capabilities(self):
        return self.meta[PROTOCOL + "clientCapabilities"] if self.stateless else self.peer.capabilities

    def notify(self, method, **params):
        self.send(notification(method, params))

    def progress(self, **params):
        if "progressToken" in self.meta:
            self.notify("notifications/progress", progressToken=self.meta["progressToken"], **params)

    def ask(self, method, params):
        """Put a request to a handshake client and wait for its result."""
        key = f"question-{next(self.server.numbers)}"
        answers = self.server.questions[key] = queue.SimpleQueue()
        self.send({"jsonrpc": "2.0", "id": key, "method": method, "params": params})
        answer = answers.get(timeout=60)
        if "error" in answer:
            raise RpcError(**answer["error"])
        return answer["result"]


class RawServer:
    """Adds each era's envelope around `methods`, which map a method's name to a function of the `Call`."""

    def __init__(self, name, methods, capabilities, instructions, eras=ERAS):
        self.identity = {"name": name, "version": "1"}
        self.description = {"capabilities": capabilities, "instructions": instructions}
        self.methods = methods
        self.eras = eras
        self.numbers = itertools.count(1)
        self.questions = {}
        self.sessions = set()
        self.listeners = set()

    def receive(self, peer, message, send):
        """Take one message. A request is answered through `send` from a thread, and its `Call` returned."""
        if "method" not in message:
            self.questions.pop(message["id"]).put(message)
        elif "id" in message:
            call = peer.calls[message["id"]] = Call(self, peer, message, send)
            threading.Thread(target=self._answer, args=(call,), daemon=True).start()
            return call
        elif message["method"] == "notifications/cancelled" and (
            call := peer.calls.get(message["params"]["requestId"])
        ):
            call.cancelled.set()
        return None

    def announce_change(self, kind):
        method = f"notifications/{kind}/list_changed"
        for peer in list(self.sessions):
            peer.send(notification(method, {}))
        for call in list(self.listeners):
            if call.params["notifications"].get(f"{kind}ListChanged"):
                call.notify(method, _meta={PROTOCOL + "subscriptionId": call.message["id"]})

    def _answer(self, call):
        try:
            outcome = {"result": self._result(call)}
        except RpcError as refusal:
            outcome = {"error": refusal.error}
        call.peer.calls.pop(call.message["id"], None)
        if not call.cancelled.is_set():
            call.send({"jsonrpc": "2.0", "id": call.message["id"], **outcome})

    def _result(self, call):
        method = call.message["method"]
        if call.stateless:
            self._check_envelope(call)
            own = {"server/discover": self._discover, "subscriptions/listen": self._listen}
        elif HANDSHAKE in self.eras and PROTOCOL + "protocolVersion" not in call.meta:
            acknowledged = ("ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe")
            own = {"initialize": self._initialize} | dict.fromkeys(acknowledged, lambda call: {})
        else:
            own = {}
        handler = own.get(method) or self.methods.get(method)
        if handler is None:
            raise RpcError(-32601, "Method not found")
        result = handler(call)
        if not call.stateless:
            return result
        caching = {"ttlMs": 0, "cacheScope": "private"} if method in CACHEABLE else {}
        meta = {**result.get("_meta", {}), PROTOCOL + "serverInfo": self.identity}
        return {"resultType": "complete", **caching, **result, "_meta": meta}

    def _check_envelope(self, call):
        if STATELESS not in self.eras:
            raise RpcError(-32601, "Method not found before initialize")
        for key in ("protocolVersion", "clientCapabilities"):
            if PROTOCOL + key not in call.meta:
                raise RpcError(-32602, f"_meta lacks {PROTOCOL}{key}")
        if (version := call.meta[PROTOCOL + "protocolVersion"]) != STATELESS:
            versions = {"supported": [STATELESS], "requested": version}
            raise RpcError(-32022, "Unsupported protocol version", data=versions)

    def _initialize(self, call):
        call.peer.initialized = True
        call.peer.capabilities = call.params["capabilities"]
        self.sessions.add(call.peer)
        return {"protocolVersion": HANDSHAKE, "serverInfo": self.identity, **self.description}

    def _discover(self, call):
        return {"supportedVersions": [STATELESS], **self.description}

    def _listen(self, call):
        meta = {PROTOCOL + "subscriptionId": call.message["id"]}
        wanted = call.params["notifications"]
        call.notify("notifications/subscriptions/acknowledged", notifications=wanted, _meta=meta)
        self.listeners.add(call)
        call.cancelled.wait()
        self.listeners.discard(call)
        return {}
