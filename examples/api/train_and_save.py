"""Train profiles from a folder and from code, save the model, and load it again."""

from pathlib import Path
from tempfile import TemporaryDirectory

from filterd import api

rates = api.Profile(
    "rates",
    api.Settings(keywords=("interest rate", "inflation"), delivery=api.Delivery(route="desk.rates", window=86_400)),
    examples=[api.Document("r1", "Bank raises its rate", "The central bank raised its interest rate to curb prices.")],
)
# On real data, also pass `background=`: a few hundred ordinary documents of the stream.
model = api.train([*api.load_profiles("profiles"), rates])

with TemporaryDirectory() as folder:
    path = Path(folder, "news.model")
    api.save_model(model, path)
    loaded = api.load_model(path)
print(sorted(profile.name for profile in loaded.profiles))

# Output:
# ['ferry-disruption', 'grain', 'rail', 'rates']
