"""The page's addresses."""

from flask import Flask, Response, flash, redirect, request, url_for
from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Response as Redirect

from phonoscope.care.exam import PROTOCOLS
from phonoscope.config.monitor import MonitorConfig
from phonoscope.delivery.store import Store
from phonoscope.errors import PhonoscopeError
from phonoscope.monitor.access import Access
from phonoscope.monitor.actions import Actions
from phonoscope.monitor.fleet import Fleet
from phonoscope.monitor.pages import PERIODS, Pages
from phonoscope.monitor.ward import Need
from phonoscope.views.templating import environment


def create_app(store: Store, fleet: Fleet, config: MonitorConfig, access: Access) -> Flask:
    app = Flask(__name__)
    access.protect(app)
    templates = environment("phonoscope.monitor")
    templates.globals.update(
        url_for=url_for,
        request=request,
        Need=Need,
        PERIODS=PERIODS,
        PROTOCOLS=PROTOCOLS,
        has_login=access.has_login,
    )
    pages = Pages(store, fleet, config, templates)
    actions = Actions(pages)
    app.add_url_rule("/", "ward", pages.overview)
    for page in (pages.subjects, pages.subject, pages.device, pages.report, pages.exam):
        app.add_url_rule(f"/{page.__name__}", view_func=page)
    for action in (actions.acknowledge, actions.mute, actions.unmute, actions.start_exam):
        app.add_url_rule(f"/{action.__name__}", view_func=action, methods=["POST"])

    @app.get("/style.css")
    def stylesheet() -> Response:
        return Response(templates.get_template("style.css").render(), mimetype="text/css")

    @app.route("/login", methods=["GET", "POST"])
    def login() -> Redirect | tuple[str, int]:
        if not access.has_login:
            return redirect(url_for("ward"), 303)
        if request.method != "POST":
            return pages.render("login"), 200
        try:
            access.log_in(request.form["password"])
        except PhonoscopeError as error:
            flash(str(error), "failed")
            return pages.render("login"), 403
        return redirect(url_for("ward"), 303)

    @app.post("/logout")
    def logout() -> Redirect:
        access.log_out()
        return redirect(url_for("login"), 303)

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> tuple[str, int]:
        return pages.render("error", title=error.name, text=error.description), error.code or 500

    @app.errorhandler(PhonoscopeError)
    def failed(error: PhonoscopeError) -> tuple[str, int]:
        return pages.render("error", title="The store cannot be used", text=error), 503

    return app
