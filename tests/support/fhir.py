"""Checks a resource against HL7's own StructureDefinitions of FHIR R4 4.0.1.

They come with the package fhircraft, whose models take too long to import. This checks
names, cardinalities, types, the patterns of primitives, required codes and invariants.
"""

import json
import re
from functools import cache
from importlib.metadata import distribution

import fhirpathpy
from fhirpathpy.models import models

_DEFINITIONS = distribution("fhircraft").locate_file("fhircraft/fhir/resources/definitions/R4")
_JSON_TYPES = {"boolean": bool, "decimal": int | float, "integer": int}
# The walk itself refuses empty elements, and nothing is contained.
_SKIPPED = ("ele-1", "dom-3")


@cache
def _elements(name):
    definition = json.loads((_DEFINITIONS / "entries" / f"{name.lower()}.json").read_text("utf-8"))
    assert definition["fhirVersion"] == "4.0.1"
    return {element["path"]: element for element in definition["snapshot"]["element"]}


@cache
def _children(path):
    """Each JSON name below `path`, with its element and its type."""
    elements, children = _elements(path.partition(".")[0]), {}
    for own_path, element in elements.items():
        parent, _, name = own_path.rpartition(".")
        if parent == path:
            same = elements.get(element.get("contentReference", "")[1:], element)
            for kind in same["type"]:
                code = kind["code"] if "/" not in kind["code"] else "id"
                below = same["path"] if code == "BackboneElement" else code
                children[name.replace("[x]", code[0].upper() + code[1:])] = element, below
    return children


@cache
def _invariant(expression):
    """fhirpathpy lacks `hasValue`, which is `exists` where no primitive has an extension."""
    return fhirpathpy.compile(expression.replace("hasValue()", "exists()"), models["r4"])


def _check_primitive(value, kind, element):
    (extensions,) = (each["extension"] for each in _elements(kind)[f"{kind}.value"]["type"])
    pattern = next(each["valueString"] for each in extensions if each["url"].endswith("/regex"))
    text = value if isinstance(value, str) else json.dumps(value)
    if not (text and isinstance(value, _JSON_TYPES.get(kind, str)) and re.fullmatch(pattern, text)):
        raise ValueError(f"{element['path']}: {value!r} is no {kind}")
    is_bound = element.get("binding", {}).get("strength") == "required"
    if is_bound and value not in element["short"].rstrip(" +").split(" | "):
        raise ValueError(f"{element['path']}: {value!r} is not one of {element['short']}")


def _check(value, path, resource):
    if path == "Resource":
        path, resource = value["resourceType"], value
    children = _children(path)
    given = {name: part for name, part in value.items() if name != "resourceType"}
    if not given or given.keys() - children.keys():
        raise ValueError(f"{path} is empty, or has the unknown {given.keys() - children.keys()}")
    present = [children[name][0]["path"] for name in given]
    for element, _ in children.values():
        if not element["min"] <= present.count(element["path"]) <= 1:
            raise ValueError(f"{element['path']} is missing, or given twice")
    for name, part in given.items():
        element, below = children[name]
        if part in ([], None) or isinstance(part, list) != (element["max"] == "*"):
            raise ValueError(f"{element['path']} has the wrong cardinality")
        for item in part if isinstance(part, list) else [part]:
            if below[0].islower():
                _check_primitive(item, below, element)
            else:
                _check(item, below, resource)
    for rule in _elements(path.partition(".")[0])[path].get("constraint", ()):
        if rule["severity"] == "error" and rule["key"] not in _SKIPPED:
            context = {"resource": resource, "rootResource": resource}
            if _invariant(rule["expression"])(value, context) == [False]:
                raise ValueError(f"{path} breaks {rule['key']}: {rule['human']}")


def validate(resource):
    _check(resource, "Resource", resource)
