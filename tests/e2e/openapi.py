"""Checks requests and their answers against api/openapi.json, and notes what it has seen."""

import json
import re
from urllib.parse import parse_qsl, urlsplit

from jsonschema import Draft202012Validator

from harness import ROOT, Client


def inline(node, document):
    """Replaces each $ref with its target. The document has no circle of them."""
    if isinstance(node, list):
        return [inline(item, document) for item in node]
    if not isinstance(node, dict):
        return node
    inlined = {key: inline(value, document) for key, value in node.items() if key != "$ref"}
    if "$ref" not in node:
        return inlined
    _, _, section, name = node["$ref"].split("/")
    return {**inline(document["components"][section][name], document), **inlined}


DOCUMENT = json.loads((ROOT / "api" / "openapi.json").read_text())
OPERATIONS = {(method.upper(), path): inline(operation, DOCUMENT)
              for path, methods in DOCUMENT["paths"].items()
              for method, operation in methods.items()}


def merged(schema):
    """The same schema with the objects of its allOf made one."""
    if "allOf" not in schema:
        return schema
    parts = [*map(merged, schema["allOf"]), schema]
    return {"type": "object",
            "properties": {name: value for part in parts
                           for name, value in part.get("properties", {}).items()},
            "required": [name for part in parts for name in part.get("required", [])]}


def closed(schema):
    """The document lets a later release add fields. This release must have none that it lacks."""
    if not isinstance(schema, dict):
        return schema
    result = dict(merged(schema))
    for key in {"items", "additionalProperties"} & result.keys():
        result[key] = closed(result[key])
    for key in {"anyOf", "oneOf"} & result.keys():
        result[key] = [closed(choice) for choice in result[key]]
    if "properties" in result:
        result["properties"] = {name: closed(value) for name, value in result["properties"].items()}
        result.setdefault("additionalProperties", False)
    return result


def faults(value, schema):
    def described(errors):
        for error in errors:
            yield from described(error.context) if error.context else [
                f"{error.json_path}: {error.message[:200]}"]

    return [fault for form in (schema, closed(schema))
            for fault in described(Draft202012Validator(form).iter_errors(value))]


def route_of(method, path):
    """Of the routes that match, the one with the fewest parameters."""
    def matches(template):
        return re.fullmatch(re.sub(r"{\w+}", "[^/]+", template.replace("{field}", ".+")), path)

    return min((route for route in OPERATIONS if route[0] == method and matches(route[1])),
               key=lambda route: route[1].count("{"))


def documented_answers():
    """Each as (method, path, status, media type). The default, a problem, is not among them."""
    return {(*route, status, media_type)
            for route, operation in OPERATIONS.items()
            for status, response in operation["responses"].items() if status != "default"
            for media_type in response.get("content", [None])}


class CheckedClient(Client):
    """Checks each exchange, and asks again with If-None-Match wherever it is given an ETag."""

    def __init__(self, sidecar, seen, token=None):
        super().__init__(sidecar.port, token)
        self.seen = seen

    def request(self, method, path, body=None, headers=None):
        target = urlsplit(path)
        route = route_of(method, target.path)
        answer = super().request(method, path, body, headers)
        # Read in this way, a refusal still has to be looked at by the test.
        status = answer._status
        if status < 400:
            check_request(OPERATIONS[route], target.query, body, headers or {})
        self.seen.add((*route, *check_answer(OPERATIONS[route], str(status), answer)))
        # This goes on until it is a 304, since a job's state may change between two requests.
        if status == 200 and "ETag" in answer.headers:
            assert answer.headers["ETag"] != (headers or {}).get("If-None-Match"), answer
            self.request(method, path, headers={"If-None-Match": answer.headers["ETag"]})
        return answer


def check_request(operation, query, body, headers):
    parameters = {parameter["name"] for parameter in operation.get("parameters", [])}
    assert {*dict(parse_qsl(query)), *headers} <= parameters
    if isinstance(body, dict):
        found = faults(body, operation["requestBody"]["content"]["application/json"]["schema"])
        assert not found, found


def check_answer(operation, status, answer):
    responses = operation["responses"]
    response = responses.get(status, responses["default"])
    described = response.get("headers", {})
    ours = {name for name in answer.headers
            if re.fullmatch("ETag|Location|Retry-After|X-Rollcall-.*", name)}
    assert {name for name in described if described[name].get("required")} <= ours, answer
    assert ours <= described.keys(), answer

    if "content" not in response:
        assert not answer.body, answer
        return status, None
    media_type = "*/*" if "*/*" in response["content"] else answer.headers.get_content_type()
    assert media_type in response["content"], answer
    schema = response["content"][media_type]["schema"]
    if schema.get("format") != "binary":
        is_json = media_type.endswith(("/json", "+json"))
        found = faults(json.loads(answer.body) if is_json else answer.text, schema)
        assert not found, (answer.request, found)
    return status, media_type
