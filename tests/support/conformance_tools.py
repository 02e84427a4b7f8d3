"""The tools that the conformance suite calls by name."""

import json
import secrets
import time

from support.conformance_content import (
    IMAGE,
    answers,
    elicitation,
    embedded,
    form,
    input_required,
    sampling,
    silence,
    text,
)
from support.raw_server import PROTOCOL, RpcError

PAUSE = 0.05
SEAL = secrets.token_hex(8)
NAME = elicitation("What is your name?", form("name"))
CONFIRM = elicitation("Please confirm", form(ok={"type": "boolean"}))
ROOTS = {"method": "roots/list", "params": {}}
CHOICES = ["option1", "option2", "option3"]
TITLED = [{"const": choice, "title": choice.title()} for choice in CHOICES]
DEFAULTS = form(
    name={"type": "string", "default": "John Doe"},
    age={"type": "integer", "default": 30},
    score={"type": "number", "default": 95.5},
    status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
    verified={"type": "boolean", "default": True},
)
ENUMS = form(
    untitledSingle={"type": "string", "enum": CHOICES},
    titledSingle={"type": "string", "oneOf": TITLED},
    legacyEnum={"type": "string", "enum": CHOICES, "enumNames": ["One", "Two", "Three"]},
    untitledMulti={"type": "array", "items": {"type": "string", "enum": CHOICES}},
    titledMulti={"type": "array", "items": {"anyOf": TITLED}},
)


def says(words):
    return {"content": [text(words)]}


def returns(*blocks, **more):
    return lambda call: {"content": list(blocks), **more}


def log(call):
    for line in ("Tool execution started", "Tool processing data", "Tool execution completed"):
        if not call.stateless or PROTOCOL + "logLevel" in call.meta:
            call.notify("notifications/message", level="info", data=line)
            time.sleep(PAUSE)
    return says("Logged.")


def report_progress(call):
    for done in (0, 50, 100):
        call.progress(progress=done, total=100)
        time.sleep(PAUSE)
    return says("Done.")


def ask(call, questions, state=None):
    """Put `questions` to the client in the way of its era, and repeat its answers."""
    if not call.stateless:
        return says(json.dumps({key: call.ask(**question) for key, question in questions.items()}))
    if not questions.keys() <= answers(call).keys():
        return input_required(questions, state)
    if call.params.get("requestState") != state:
        raise RpcError(-32602, "requestState is not the one that was issued")
    return says(f"state-ok {json.dumps(answers(call))}")


def asks(state=None, **questions):
    return lambda call: ask(call, questions, state)


def needing(call, capability, question):
    if capability not in call.capabilities:
        raise RpcError(-32021, f"Needs {capability}", data={"requiredCapabilities": {capability: {}}})
    return ask(call, {"answer": question})


def ask_twice(call):
    if call.params.get("requestState") == f"second-{SEAL}":
        return ask(call, {"step2": elicitation("Which color?", form("color"))}, f"second-{SEAL}")
    if "step1" in answers(call):
        return input_required({"step2": elicitation("Which color?", form("color"))}, f"second-{SEAL}")
    return input_required({"step1": NAME}, f"first-{SEAL}")


def ask_what_is_possible(call):
    questions = {"elicitation": NAME, "sampling": sampling("Say hello"), "roots": ROOTS}
    return ask(call, {kind: question for kind, question in questions.items() if kind in call.capabilities})


def announces(kind):
    def announce(call):
        call.server.announce_change(kind)
        return says("Announced.")

    return announce


# Each entry is the handler, then the names of its arguments.
TOOLS = {
    "test_simple_text": (returns(text("This is a simple text response for testing.")),),
    "test_image_content": (returns(IMAGE),),
    "test_audio_content": (returns(silence()),),
    "test_embedded_resource": (returns(embedded("test://embedded-resource", "Embedded.")),),
    "test_multiple_content_types": (
        returns(text("Three kinds:"), IMAGE, embedded("test://mixed", "Mixed.")),
    ),
    "test_error_handling": (returns(text("This tool always fails."), isError=True),),
    "test_tool_with_logging": (log,),
    "test_logging_tool": (log,),
    "test_tool_with_progress": (report_progress,),
    "test_sampling": (lambda call: needing(call, "sampling", sampling(call.arguments["prompt"])), "prompt"),
    "test_elicitation": (
        lambda call: needing(
            call, "elicitation", elicitation(call.arguments["message"], form("username", "email"))
        ),
        "message",
    ),
    "test_elicitation_sep1034_defaults": (asks(answer=elicitation("Check the defaults", DEFAULTS)),),
    "test_elicitation_sep1330_enums": (asks(answer=elicitation("Choose", ENUMS)),),
    "test_missing_capability": (lambda call: needing(call, "sampling", sampling("Say hello")),),
    "test_streaming_elicitation": (asks(user_name=NAME),),
    "test_trigger_tool_change": (announces("tools"),),
    "test_trigger_prompt_change": (announces("prompts"),),
    "test_input_required_result_elicitation": (asks(user_name=NAME),),
    "test_input_required_result_sampling": (
        asks(capital_question=sampling("What is the capital of France?")),
    ),
    "test_input_required_result_list_roots": (asks(client_roots=ROOTS),),
    "test_input_required_result_request_state": (asks(SEAL, confirm=CONFIRM),),
    "test_input_required_result_tampered_state": (asks(SEAL, confirm=CONFIRM),),
    "test_input_required_result_multiple_inputs": (
        asks(SEAL, user_name=NAME, greeting=sampling("Say hello"), client_roots=ROOTS),
    ),
    "test_input_required_result_multi_round": (ask_twice,),
    "test_input_required_result_capabilities": (ask_what_is_possible,),
}
