"""Subjects' names as they are typed, so that case or an accent makes no second person."""

from flask import Flask, Response, jsonify, request

from phonoscope.core import PhonoscopeError
from phonoscope.monitor.site import Site
from phonoscope.views.wording import folded

_LONGEST = 200  # what a request may hold
_MOST_SUGGESTED = 6  # chosen by hand: they fit above a phone's keyboard


def subject_for(typed: str, known: list[str]) -> str:
    """The known subject that was meant, or else a new one. Empty if nothing was typed."""
    name = " ".join(typed.split())
    if exact := [each for each in (typed, name) if each in known]:
        return exact[0]
    if len(name) > _LONGEST:
        raise PhonoscopeError(f"a subject may have {_LONGEST} characters at most")
    alike = [each for each in known if name and folded(each) == folded(name)]
    if len(alike) > 1:
        raise PhonoscopeError(f"that could be {' or '.join(alike)}; choose one")
    return alike[0] if alike else name


def suggestions(typed: str, known: list[str]) -> list[str]:
    """Those with every typed word in them, and first those that begin as typed."""
    wanted = folded(typed)
    names = ((folded(each), each) for each in known)
    found = sorted(
        (not plain.startswith(wanted), plain, each)
        for plain, each in names
        if wanted and all(word in plain for word in wanted.split())
    )
    return [each for *_, each in found[:_MOST_SUGGESTED]]


def _hint(typed: str, known: list[str]) -> str:
    try:
        subject = subject_for(typed, known)
    except PhonoscopeError as error:
        return f"{str(error)[0].upper()}{str(error)[1:]}."
    return f"Known subject: {subject}" if subject in known else subject and "A new subject"


def register(app: Flask, site: Site) -> None:
    @app.get("/names")
    def names() -> Response:
        typed, known = request.args["typed"], site.store.subjects()
        return jsonify(hint=_hint(typed, known), names=suggestions(typed[:_LONGEST], known))
