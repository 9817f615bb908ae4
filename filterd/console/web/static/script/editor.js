// The editor

function setUpEditor(form) {
  const stored = JSON.parse(form.dataset.keys);
  const answers = [];
  let revision = form.dataset.revision;
  let hasOwnName = Boolean($("#name").value);
  let latestPreview = 0;

  // Keywords and examples are kept as they were stored, unless their boxes are changed.
  function listIn(key, separator) {
    const box = $(`#${key}`);
    return box.value === box.defaultValue ? stored[key] : box.value.split(separator).map((item) => item.trim()).filter(Boolean);
  }

  const keys = () => ({
    ...stored,
    description: $("#description").value.trim() || null,
    keywords: listIn("keywords", /[,，、]/),
    rule: $("#rule").value.trim() ? $("#rule").value : null,
    examples: listIn("examples", /^\s*-{3,}\s*$/m),
    note: $("#note").value.trim() || null,
    owner: $("#owner").value.trim() || null,
    ...($("[name=notify]") && { notify: $$("[name=notify]:checked").map((box) => box.value) }),
  });

  function showFaults(faults) {
    for (const place of $$("[data-fault]")) place.replaceChildren();
    for (const input of $$("[aria-invalid]")) input.removeAttribute("aria-invalid");
    for (const { key, reason, position } of faults) {
      const own = $$("[data-fault]").find((place) => place.dataset.fault === key);
      const place = own ?? $("[data-fault='']");
      if (position && key === "rule") {
        const rule = [...$("#rule").value, " "];
        const around = (start, end) => rule.slice(Math.max(start, 0), end).join("");
        place.append(element("code", around(position - 41, position - 1), element("mark", rule[position - 1] ?? " "), around(position, position + 40)));
      }
      place.append(sentence(own ? reason : `${key}: ${reason}`), " ");
      if (own && key) $(`#${key}`).ariaInvalid = "true";
      place.closest("details")?.setAttribute("open", "");
    }
  }

  async function preview() {
    const number = ++latestPreview;
    const draft = keys();
    if (!(draft.description || draft.keywords?.length || draft.rule || draft.examples?.length || draft.watch)) return showFaults([]);
    $("[data-preview]").ariaBusy = "true";
    const slow = setTimeout(() => ($("[data-working]").textContent ||= "Trying it on recent documents…"), 700);
    try {
      const body = { ...draft, answers, name: revision ? $("#name").value : null };
      const html = await (await call("POST", "/parts/preview", body)).text();
      if (number !== latestPreview) return;
      const wasAnswering = $("[data-preview]").contains(document.activeElement);
      fill($("[data-preview]"), html);
      if (wasAnswering) $(".question")?.focus({ preventScroll: true });
      $("[data-undo-answer]")?.toggleAttribute("disabled", !answers.length);
      $("[data-working]").textContent = "";
      $("[data-preview]").ariaBusy = "false";
      showFaults([]);
    } catch (error) {
      if (number !== latestPreview) return;
      $("[data-working]").textContent = error.faults?.length ? "" : `${sentence(error.message)}…`;
      showFaults(error.faults ?? []);
      if (!error.faults?.length) pause(1500).then(() => number === latestPreview && preview());
    } finally {
      clearTimeout(slow);
    }
  }

  function changeAnswers(change) {
    if ($("[data-preview]").ariaBusy === "true") return;
    change();
    const count = answers.filter((answer) => answer.relevant !== null).length;
    $("[data-answered]").textContent = count ? `with ${count} answer${count > 1 ? "s" : ""}` : "";
    $(".question").focus({ preventScroll: true });
    return preview();
  }

  async function save() {
    const name = $("#name").value.trim();
    if (!name || name.includes("/") || /^\.+$/.test(name)) return showFaults([{ key: "name", reason: "give it a name, without a slash" }]);
    const guard = revision ? { "if-match": `"${revision}"` } : { "if-none-match": "*" };
    const saved = await (await call("PUT", profilePath(name), keys(), guard)).json();
    revision = saved.revision;
    $("#name").readOnly = hasOwnName = true; // if an answer fails below, saving again goes on from here
    for (const answer of answers.filter(({ relevant }) => relevant !== null)) {
      await call("POST", "/api/feedback", { profile: name, life: saved.life, ...answer });
    }
    answers.length = 0;
    location.assign(`/?${new URLSearchParams({ profile: name })}`);
  }

  function suggestName() {
    if (hasOwnName) return;
    const words = ($("#description").value || $("#keywords").value || $("#rule").value).match(/[\p{L}\p{N}\p{M}]+/gu) ?? [];
    $("#name").value = words.filter((word) => word.length > 3 || /\P{ASCII}/u.test(word)).slice(0, 3).join("-").toLowerCase().slice(0, 40);
  }

  let typing;
  form.addEventListener("input", ({ target }) => {
    hasOwnName ||= target.id === "name";
    suggestName();
    clearTimeout(typing);
    if (!["name", "note", "owner"].includes(target.id)) typing = setTimeout(preview, 400);
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const button = $("button.primary", form);
    if (button.disabled) return;
    button.disabled = true;
    await save().catch((error) => (error.faults?.length ? showFaults(error.faults) : showFaults([{ key: "", reason: error.message }])));
    $(".fault:not(:empty)")?.scrollIntoView({ block: "nearest" });
    button.disabled = false;
  });
  onClick("[data-answer]", (button) =>
    changeAnswers(() => answers.push({ ...JSON.parse($("[data-question]").dataset.question), relevant: JSON.parse(button.dataset.answer) })),
  );
  onClick("[data-undo-answer]", () => changeAnswers(() => answers.pop()));
  window.addEventListener("beforeunload", (event) => answers.length && event.preventDefault());
  suggestName(); // the form can be typed in before the page has finished loading
  preview();
}

onReady(() => $("[data-editor]") && setUpEditor($("[data-editor]")));
