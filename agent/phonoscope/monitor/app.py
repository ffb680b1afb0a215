"""The web application: its parts, its login page and its errors."""

from flask import Flask, Response, flash, redirect, request, url_for
from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Response as Redirect

from phonoscope.config import MonitorConfig
from phonoscope.core import PhonoscopeError
from phonoscope.monitor import actions, exams, pages, reports
from phonoscope.monitor.access import Access
from phonoscope.monitor.fleet import Fleet
from phonoscope.monitor.site import Site
from phonoscope.store import Store
from phonoscope.views.report import environment


def create_app(store: Store, fleet: Fleet, config: MonitorConfig, access: Access) -> Flask:
    app = Flask(__name__)
    access.protect(app)
    templates = environment("phonoscope.monitor")
    templates.globals.update(url_for=url_for, request=request, has_login=access.has_login)
    site = Site(store, fleet, config, access, templates)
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
        return redirect(url_for("ward"), 303)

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
