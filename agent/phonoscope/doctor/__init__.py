"""Checks a device, and says how to mend what is wrong."""

from collections.abc import Iterator

from phonoscope.config import Config
from phonoscope.core import PhonoscopeError
from phonoscope.doctor.broker import check_broker
from phonoscope.doctor.checks import (
    Check,
    check_agent,
    check_clock,
    check_disk,
    check_samples,
    check_speed,
    check_swap,
)
from phonoscope.doctor.sound import Meter, check_sound
from phonoscope.pipeline.analyzer import Analyzer


def examine(config: Config, *, listen_s: float, meter: Meter) -> Iterator[Check]:
    """One failure never hides another."""
    analyzer = None
    try:
        analyzer = Analyzer(config.analysis)
    except PhonoscopeError as error:
        yield Check("models", "failed", str(error))
        yield Check("speed", "skipped", "it needs the models")
    else:
        yield check_samples(analyzer)
        yield check_speed(analyzer)
    yield check_disk(config.store)
    yield check_swap(config.store)
    yield check_clock()
    yield check_broker(config)
    yield check_agent(config.store)
    yield from check_sound(config, analyzer, listen_s=listen_s, meter=meter)
