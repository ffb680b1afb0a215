"""Moves a visit that was filed under the wrong person: here at once, and on its device as soon as
that can be reached."""

import logging
import threading
from contextlib import suppress

from flask import Flask, abort, flash, redirect, request, url_for
from werkzeug.wrappers import Response as Page

from phonoscope.core import PhonoscopeError
from phonoscope.messages import ExamSummary
from phonoscope.messages.protocol import Refusal, Request, Response
from phonoscope.messages.result import Record
from phonoscope.monitor.names import subject_for
from phonoscope.monitor.site import Site, say_failed
from phonoscope.store.corrections import move_exam
from phonoscope.views.report import write_report

log = logging.getLogger(__name__)

_UNSENT = "unsent_move"
"""A kind of document, under the right subject and the exam's id."""
_RETRY_S = 3.0  # chosen by hand: a page's refresh


class _Move(Record, kw_only=True):
    device: str
    subject: str


def _is_settled(response: Response) -> bool:
    return response.ok or response.refusal == Refusal.UNKNOWN


class Moves:
    def __init__(self, site: Site) -> None:
        self._site, self._store = site, site.store
        self._in_turn = threading.Lock()
        """So that a move that is sent again cannot overtake a later one."""

    def is_unsent(self, summary: ExamSummary) -> bool:
        return (summary.subject, summary.exam) in self._store.documents.names(_UNSENT)

    def _move(self, device: str, exam: str, subject: str) -> None:
        store = self._store
        response = self._site.ask(device, "move", Request(exam=exam, subject=subject))
        with store.transaction():
            if not (summary := store.exam_summary(device, exam)):
                return
            is_own = summary.stream in store.numbering.streams()
            if is_own and summary.subject != subject:  # this is the device, and no agent runs
                move_exam(store, summary, subject, write_report)
            else:
                store.refile(summary, subject, moves=summary.moves)
            if is_own or _is_settled(response):
                store.documents.delete(_UNSENT, subject, key=exam)
            else:
                store.documents.save(
                    _UNSENT, subject, _Move(device=device, subject=subject), key=exam
                )

    def move_visit(self) -> Page:
        summary = self._store.get(request.form["id"])
        if not (isinstance(summary, ExamSummary) and summary.device):
            abort(404, "That exam is not stored.")
        try:
            if not (subject := subject_for(request.form["subject"], self._store.subjects())):
                raise PhonoscopeError("say whose it is")
            if subject != summary.subject:
                with self._in_turn:
                    self._move(summary.device, summary.exam, subject)
            flash(f"This visit is now filed under {subject}.", "done")
        except PhonoscopeError as error:
            say_failed("The visit was not moved", str(error))
        return redirect(url_for("report", id=summary.id), 303)

    def _send(self, subject: str, exam: str) -> None:
        documents, fleet = self._store.documents, self._site.fleet
        if not (move := documents.load(_UNSENT, subject, _Move, key=exam)):
            return
        status = fleet.statuses().get(move.device)
        if not (status and status.current and status.current.run):  # away, or of the first release
            return
        if _is_settled(fleet.ask(move.device, "move", Request(exam=exam, subject=move.subject))):
            documents.delete(_UNSENT, subject, key=exam)
            log.info("%s has taken a move that waited for it", move.device)

    def keep_sending(self) -> None:
        while not self._site.closing.wait(_RETRY_S):
            with suppress(PhonoscopeError):
                for subject, exam in self._store.documents.names(_UNSENT):
                    with self._in_turn, suppress(PhonoscopeError):
                        self._send(subject, exam)


def register(app: Flask, site: Site) -> None:
    moves = Moves(site)
    site.templates.globals.update(is_move_unsent=moves.is_unsent)
    app.add_url_rule("/move_visit", view_func=moves.move_visit, methods=["POST"])
    threading.Thread(target=moves.keep_sending, name="moves", daemon=True).start()
