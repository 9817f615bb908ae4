// A profile's page

async function changeProfile(change) {
  const { name, revision } = $("[data-name]").dataset;
  const keys = await (await call("GET", profilePath(name))).json();
  await call("PUT", profilePath(name), { ...keys, ...change }, { "if-match": `"${revision}"` });
  location.reload();
}

onClick("[data-enable]", (button) => changeProfile({ enabled: button.dataset.enable === "true" }));
onClick("[data-free-threshold]", () => changeProfile({ threshold: null }));
onClick("[data-set-threshold]", () =>
  changeProfile({ threshold: $("#threshold").valueAsNumber, target_precision: null, target_recall: null }),
);
onClick("[data-renew]", () => call("POST", "/api/background").then(() => location.reload()));
onClick("[data-delete]", async () => {
  const { name, revision } = $("[data-name]").dataset;
  if (!confirm(`Delete "${name}" and all that it has learned?`)) return;
  await call("DELETE", profilePath(name), undefined, { "if-match": `"${revision}"` });
  location.assign("/profiles");
});

function showThresholdEffect(control, tried) {
  const { scores, titles, size, days } = JSON.parse(control.dataset.effect);
  const caughtAt = (threshold) => scores.filter((score) => score >= threshold).length;
  const [now, then] = [caughtAt(Number(control.dataset.threshold)), caughtAt(tried)];
  const rate = days ? `, about ${(then / days).toLocaleString([], { maximumSignificantDigits: 2 })} a day` : "";
  const change = then === now ? "" : ` That is ${Math.abs(then - now)} ${then > now ? "more" : "fewer"} than now, such as:`;
  $("output", control).value = tried.toFixed(2);
  $("[data-summary]").textContent = `It catches ${then} of the last ${size.toLocaleString()} documents${rate}.${change}`;
  const changed = Object.entries(titles).filter(([place]) => place >= Math.min(now, then) && place < Math.max(now, then));
  const nearest = then > now ? changed.slice(-5) : changed.slice(0, 5);
  $("[data-changes]").replaceChildren(...nearest.map(([, title]) => element("li", title)));
}

document.addEventListener("input", ({ target }) => {
  if (target.id !== "threshold") return;
  showThresholdEffect($("[data-effect]"), target.valueAsNumber);
  $("[data-set-threshold]")?.removeAttribute("disabled");
});

document.addEventListener("parts-loaded", () => {
  const control = $("[data-effect]");
  if (control) showThresholdEffect(control, Number(control.dataset.threshold));
});
