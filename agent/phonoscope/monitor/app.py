"""The web application: its parts, its login page and its errors."""

from collections.abc import Iterator
from contextlib import contextmanager

from flask import Flask, Response, flash, redirect, request, url_for
from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Response as Redirect

from phonoscope.config import Config
from phonoscope.core import PhonoscopeError
from phonoscope.monitor import actions, exams, pages, reports
from phonoscope.monitor.access import Access, asked_for
from phonoscope.monitor.concerns import Concerns
from phonoscope.monitor.fleet import Fleet
from phonoscope.monitor.site import Site
from phonoscope.monitor.verdicts import LastVerdicts
from phonoscope.store import Store
from phonoscope.views.report import environment


@contextmanager
def open_app(store: Store, fleet: Fleet, config: Config, access: Access) -> Iterator[Flask]:
    concerns, verdicts = Concerns(store, fleet, config.store.keep_days), LastVerdicts(store)
    templates = environment("phonoscope.monitor")
    templates.globals.update(url_for=url_for, request=request, has_login=access.has_login)
    with concerns.delivering() as closing:
        yield _create_app(
            Site(store, fleet, config.monitor, access, templates, concerns, verdicts, closing)
        )


def _create_app(site: Site) -> Flask:
    app, access, templates = Flask(__name__), site.access, site.templates
    access.protect(app, site.store)
    for part in (pages, reports, actions, exams):
        part.register(app, site)

    @app.get("/style.css")
    def stylesheet() -> Response:
        return Response(templates.get_template("style.css").render(), mimetype="text/css")

    @app.route("/login", methods=["GET", "POST"])
    def login() -> Redirect | tuple[str, int]:
        if not access.has_login:
            return redirect(url_for("ward"), 303)
        if request.method != "POST":
            return site.render("login"), 200
        try:
            access.log_in(request.form["password"])
        except PhonoscopeError as error:
            flash(str(error), "failed")
            return site.render("login"), 403
        return redirect(asked_for(), 303)

    @app.post("/logout")
    def logout() -> Redirect:
        access.log_out()
        return redirect(url_for("login"), 303)

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> tuple[str, int]:
        return site.render("error", title=error.name, text=error.description), error.code or 500

    @app.errorhandler(PhonoscopeError)
    def failed(error: PhonoscopeError) -> tuple[str, int]:
        return site.render("error", title="The store cannot be used", text=error), 503

    return app
