"""No option is dropped in silence, and no output replaces an input."""

import pickle
import warnings

import numpy as np
import pytest

import mixtime

PATH = {"min": 1, "max": 5, "weight": "x"}


def test_statistics_take_the_place_of_states_only_when_chosen():
    run = {"at": [0, 30], "chains": 40}
    states = mixtime.sample("path", **PATH, **run)
    values = mixtime.sample("path", **PATH, **run, statistic=["1/x", "x"])
    np.testing.assert_array_equal(values, np.stack([1 / states, states], axis=-1))
    model = mixtime.exact("path", **PATH, statistic=["1/x"], variance=True).model
    np.testing.assert_array_equal(mixtime.sample(**model, **run), states)
    assert mixtime.sample(**{**model, "statistic": "x"}, **run).shape == (40, 2, 1)


def test_a_sample_too_large_for_memory_is_refused():
    with pytest.raises(mixtime.InputError, match="GiB"):
        mixtime.sample("path", **PATH, steps=0, chains=1e15)


def test_a_scan_runs_every_combination():
    vary = {"max": range(3, 6), "lazy": [False, True]}
    scan = mixtime.scan("path", min=1, weight="x", vary=vary, exact=True)
    assert [(series.at.lazy, series.runs) for series in scan.series] == [
        (False, range(3)),
        (True, range(3, 6)),
    ]
    assert scan.results[5].mixing_time == mixtime.exact("path", **PATH, lazy=True).mixing_time
    assert repr(pickle.loads(pickle.dumps(scan))) == repr(scan)


@pytest.mark.parametrize(
    ("job", "keywords", "name"),
    [
        (mixtime.spectrum, {"start": 2}, "start"),
        (mixtime.exact, {"statistic": "x^2"}, "statistic"),
        (mixtime.sample, {"params": {"n": 3}, "steps": 1}, "n"),
        (mixtime.scan, {"vary": {"lazy": [True]}, "exact": True, "seed": 1}, "seed"),
    ],
)
def test_an_option_with_no_effect_gets_a_warning(job, keywords, name):
    with pytest.warns(mixtime.MixtimeWarning, match=f"`{name}` has no effect") as caught:
        job("path", **PATH, **keywords)
    assert caught[0].filename == __file__


def test_a_result_s_model_passes_to_any_job_without_a_warning():
    with warnings.catch_warnings(action="error"):
        assert mixtime.spectrum(**mixtime.exact("path", **PATH).model).states == 5


def test_saving_spares_the_job_s_inputs(tmp_path):
    weights = tmp_path / "weights.csv"
    weights.write_text("1\n2\n")
    with pytest.raises(mixtime.InputError, match="would replace"):
        mixtime.exact("path", weights=weights).save(weights)
    assert weights.read_text() == "1\n2\n"
