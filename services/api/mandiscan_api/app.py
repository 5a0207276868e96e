"""The application: its routes, its middleware and its OpenAPI document."""

import asyncio
import socket
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Any
from weakref import WeakValueDictionary

import uvicorn
from fastapi import APIRouter, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline

from mandiscan.backend.store import Store
from mandiscan.clinics.refusals import Refusals
from mandiscan.runtime.memory import loading
from mandiscan.runtime.settings import Settings
from mandiscan.schemas.results.findings import NOTICE
from mandiscan.upgrade import upgrade_stored_data
from mandiscan_api import problems, refused_requests
from mandiscan_api.connections import HEAD_S, KEEP_ALIVE_S, BoundedConnection, most_connections
from mandiscan_api.credentials import provider_of
from mandiscan_api.middleware import RequestMiddleware
from mandiscan_api.routes import (
    accounts,
    analyses,
    audit,
    cases,
    clinic,
    destinations,
    health,
    intake,
    letters,
    links,
    metrics,
    models,
    outcomes,
    page,
    reanalyses,
    reports,
    reviews,
    samples,
    screenings,
    sign_in,
    sortings,
    stow,
    units,
)
from mandiscan_api.waiting import Events

OPEN_ROUTERS: list[APIRouter] = [
    health.router,
    page.router,
    sign_in.router,
]
ROUTERS: list[APIRouter] = [
    analyses.router,
    reanalyses.router,
    reviews.router,
    cases.router,
    samples.router,
    sortings.router,
    links.router,
    units.router,
    models.router,
    stow.router,
    intake.router,
    destinations.router,
    screenings.router,
    accounts.router,
    audit.router,
    metrics.router,
    clinic.router,
    outcomes.router,
    letters.router,
    reports.router,  # last, since it takes any name under an analysis
]

DESCRIPTION = f"""
Measures mandibular cortical width on dental panoramics, and looks for bone changes in CBCT scans. {NOTICE}

1. Press **Authorize** and paste an API key (`mandiscan keys create` makes one).
2. Send an image to `POST /v1/analyses`. With `wait=30` the answer holds the result.
3. Fetch `overlay.png` or `report.pdf` from the analysis's address.

Points are `[x, y]` in pixels of the upload, shown upright. `right` and `left` are the patient's.
Errors are RFC 9457 problem documents with a stable `code`.
"""
SHUTDOWN_S = 3


def _upgrade(app: FastAPI) -> None:
    upgrade_stored_data(app.state.store)
    app.state.upgraded.set()


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    # Beside the server, so that /healthz answers during a long upgrade.
    threading.Thread(target=_upgrade, args=[app], daemon=True).start()
    relay = asyncio.create_task(app.state.events.relay(app.state.store.settings))
    yield
    relay.cancel()
    app.state.refusals.write()


def create_app(settings: Settings) -> FastAPI:
    app = FastAPIOffline(
        title="Mandiscan",
        version=version("mandiscan"),
        description=DESCRIPTION,
        lifespan=_lifespan,
        openapi_tags=[{"name": "Analyses"}, {"name": "Reports"}],  # these first
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        # A trace holds the address of a request, and so may hold a patient's ID.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.store = Store(settings)
    app.state.provider = provider_of(settings)
    app.state.refusals = Refusals(app.state.store)
    app.state.upgraded = threading.Event()
    app.state.events = Events()
    app.state.paid_until = {}
    app.state.upload_turns = WeakValueDictionary()
    app.state.noted = None, set()

    for router in OPEN_ROUTERS:
        app.include_router(router)
    for router in ROUTERS:
        app.include_router(router, responses=problems.documented(400, 401, 403, 413, 422, 429, 503))
    app.mount("/static", page.static_files)
    problems.install(app, refused_requests.note)
    app.add_middleware(RequestMiddleware)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["Authorization", "Content-Type", "Idempotency-Key"],
            expose_headers=["Location", "Retry-After", "Content-Disposition"],
        )
    # Made now, not for the first caller: it also makes FastAPI build each route's validators.
    app.openapi()["components"]["schemas"]["ProblemDocument"] = problems.ProblemDocument.model_json_schema()
    return app


def run(settings: Settings, listener: socket.socket) -> None:
    with loading():
        app = create_app(settings)
        app.state.store.warm_up()
    head_s = min(HEAD_S, settings.upload_idle_s)
    connection: Any = partial(BoundedConnection, head_s=head_s, most=most_connections())
    config = uvicorn.Config(
        app,
        http=connection,
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        forwarded_allow_ips=[str(network) for network in settings.trusted_proxies],
        timeout_keep_alive=KEEP_ALIVE_S,
        timeout_graceful_shutdown=SHUTDOWN_S,
    )
    uvicorn.Server(config).run([listener])
