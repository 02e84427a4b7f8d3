"""The fixture server's content blocks, questions, prompts and resources."""

import base64
import io
import json
import re
import wave

from support.raw_server import RpcError

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
IMAGE = {"type": "image", "data": PIXEL, "mimeType": "image/png"}
TEMPLATE = {"uriTemplate": "test://template/{id}/data", "name": "data", "description": "Data by id"}
RESOURCES = {
    "test://static-text": {
        "mimeType": "text/plain",
        "text": "This is the content of the static text resource.",
    },
    "test://static-binary": {"mimeType": "image/png", "blob": PIXEL},
    "test://watched-resource": {"mimeType": "text/plain", "text": "Watched."},
}


def text(words):
    return {"type": "text", "text": words}


def embedded(uri, words):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": words}}


def silence():
    recording = io.BytesIO()
    with wave.open(recording, "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16))
    return {"type": "audio", "data": base64.b64encode(recording.getvalue()).decode(), "mimeType": "audio/wav"}


def form(*strings, **others):
    properties = {name: {"type": "string"} for name in strings} | others
    return {"type": "object", "properties": properties, "required": list(strings)}


def elicitation(message, schema):
    return {"method": "elicitation/create", "params": {"message": message, "requestedSchema": schema}}


def sampling(prompt):
    params = {"messages": [{"role": "user", "content": text(prompt)}], "maxTokens": 100}
    return {"method": "sampling/createMessage", "params": params}


def input_required(questions, state=None):
    return {"resultType": "input_required", "inputRequests": questions} | (
        {"requestState": state} if state else {}
    )


def answers(call):
    given = call.params.get("inputResponses", {})
    if not isinstance(given, dict) or not all(isinstance(answer, dict) for answer in given.values()):
        raise RpcError(-32602, "inputResponses must map names to objects")
    return given


def said(*blocks):
    return {"messages": [{"role": "user", "content": block} for block in blocks]}


def prompt_with_question(call):
    if answer := answers(call).get("user_context"):
        return said(text(f"Context: {answer.get('content')}"))
    return input_required({"user_context": elicitation("Which context?", form("context"))})


# Each entry is the handler, then the names of its arguments.
PROMPTS = {
    "test_simple_prompt": (lambda call: said(text("This is a simple prompt for testing.")),),
    "test_prompt_with_arguments": (
        lambda call: said(
            text("Prompt with arguments: arg1='{arg1}', arg2='{arg2}'".format(**call.arguments))
        ),
        "arg1",
        "arg2",
    ),
    "test_prompt_with_embedded_resource": (
        lambda call: said(embedded(call.arguments["resourceUri"], "Embedded."), text("Read the above.")),
        "resourceUri",
    ),
    "test_prompt_with_image": (lambda call: said(IMAGE, text("Describe the above.")),),
    "test_input_required_result_prompt": (prompt_with_question,),
}


def read_resource(call):
    uri = call.params["uri"]
    if uri in RESOURCES:
        return {"contents": [{"uri": uri, **RESOURCES[uri]}]}
    if match := re.fullmatch(r"test://template/([^/]+)/data", uri):
        return {
            "contents": [{"uri": uri, "mimeType": "application/json", "text": json.dumps({"id": match[1]})}]
        }
    raise RpcError(-32602 if call.stateless else -32002, "Resource not found", data={"uri": uri})
