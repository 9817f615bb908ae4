"""The benchmarks are seldom run, and reach into the package. These tests notice when it moves from under them."""

import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

import benchmarks
from benchmarks import headlines, stages
from filterd import api

ONLY_IN_THE_BENCH_EXTRA = ("onnx", "prefixspan", "safetensors", "snowballstemmer", "vowpalwabbit")


def test_every_module_imports_without_the_corpora_or_the_bench_extra(monkeypatch, tmp_path):
    monkeypatch.setenv("FILTERD_CORPORA", str(tmp_path))
    modules = [module.name for module in pkgutil.walk_packages(benchmarks.__path__, "benchmarks.")]
    assert {"benchmarks.headlines", "benchmarks.peers.bm25"} < set(modules)
    program = f"import sys; sys.modules.update(dict.fromkeys({ONLY_IN_THE_BENCH_EXTRA})); import {', '.join(modules)}"
    subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parents[2], check=True)


def test_replay_passes_through_every_stage_that_is_timed(tmp_path):
    stories = tmp_path / "stories.jsonl"
    stories.write_text('{"id": "1", "text": "Wheat export subsidy doubled"}\n')
    model = api.train([api.Profile("grain", api.Settings(keywords=("wheat", "export subsidy")))])
    assert set(stages.seconds_by_stage(api.Engine(model), stories)) == {*stages.STAGES, stages.THE_REST}


def test_the_table_has_the_best_peer_first_and_says_when_none_ran():
    assert (
        str(headlines.Row("Speed", 4700.4, {"slow": 80, "fast": 1400})) == "| Speed | 4,700 | 1,400, fast; 80, slow |"
    )
    assert str(headlines.Row("Speed", 4700.4, {})) == "| Speed | 4,700 | not run |"


def test_an_unknown_headline_is_refused_before_any_is_run(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["headlines", "labelled", "sped"])
    with pytest.raises(SystemExit):
        headlines.main()
    assert "there is no headline 'sped'" in capsys.readouterr().err
