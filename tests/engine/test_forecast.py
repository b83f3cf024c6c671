"""A long exact search says so before it starts."""

import numpy as np
import pytest

import distal
from distal import tuning
from distal.cli import messages
from distal.engine.search import forecast
from distal.errors import Forecast

ROWS = np.random.default_rng(0).random((300, 20))


def test_a_long_search_is_announced_before_it_starts(monkeypatch):
    monkeypatch.setattr(tuning, "FORECAST_SECONDS", 1e-6)
    monkeypatch.setattr(tuning, "FORECAST_TRIAL_NS", 1e4)
    rows = distal.fit(ROWS, "braycurtis").source
    with pytest.warns(Forecast, match=r"of 200 rows among 300 rows will take about \d+ seconds\. recall=0\.95"):
        rows.nearest(3, rows.take(np.arange(200)))


def test_the_timing_has_the_last_word(monkeypatch, recwarn):
    source = distal.fit(ROWS, "braycurtis", threads=1).source
    monkeypatch.setattr(forecast, "_seconds_per_nanosecond", lambda *_: 1e-10)
    forecast.announce(None, source, 6e11)
    assert not recwarn
    with pytest.warns(Forecast, match="about 10 minutes"):
        forecast.announce(None, source, 6e12)


def test_the_command_shows_a_forecast_at_once(capsys, monkeypatch):
    monkeypatch.setattr(messages, "pending", [])
    messages.warned(distal.DistalWarning("later"))
    messages.warned(Forecast("now"))
    assert (capsys.readouterr().err, messages.pending) == ("warning: now\n", ["later"])
