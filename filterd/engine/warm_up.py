"""A tiny job that runs every kernel of scoring and feedback once, so that numba loads or compiles them all."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from filterd.core.records import Document
from filterd.learning.training import train
from filterd.model.methods import METHODS
from filterd.model.schema import Model
from filterd.profiles.profile import Profile, Settings


def rehearse(new_engine: Callable[[Model], Any]) -> None:
    examples = [Document(str(n), "Tidal power", f"The tidal power plant {n} opens. 地铁开通。") for n in range(3)]
    background = [Document(str(n), text=f"Other news, number {n}.") for n in range(250)]
    settings = Settings(
        "Tidal power at AT&T",
        keywords=("tidal power", "-lottery"),
        rule="NOT lottery",
        always='"power plant"',
        watch=(("plant",),),
    )
    profiles = [Profile(method, replace(settings, method=method), examples) for method in METHODS]
    model = train(profiles, background=background, encoder="none")
    learning = next(profile for profile in model.profiles if profile.learns)
    labelled = replace(learning, name="labelled", fully_judged=True)
    engine = new_engine(replace(model, profiles=[*model.profiles, labelled]))
    for name in (learning.name, labelled.name):
        engine.judge(name, examples[0], True)
        engine.judge(name, examples[1], False)
        engine.judge(name, background[0], False)
    engine.match(examples)
