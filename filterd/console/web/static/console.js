// The pages come whole from the server. This sends changes to the API, and fetches the parts that take time.
// Users' text is only ever set as text; the HTML that is inserted has been escaped by the server's templates.
"use strict";

const $ = (selector, within = document) => within.querySelector(selector);
const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));
const sentence = (text) => text[0].toUpperCase() + text.slice(1).replaceAll("`", "");
const profilePath = (name) => `/api/profiles/${encodeURIComponent(name)}`;

function element(tag, ...content) {
  const made = document.createElement(tag);
  made.append(...content);
  return made;
}

// Resolves to the response, or throws an Error with the `status` and the `faults` of a refusal.
async function call(method, path, body, headers = {}) {
  headers = { ...headers, "content-type": "application/json", "x-csrf-token": $("meta[name=csrf-token]").content };
  const response = await fetch(path, { method, headers, body: body && JSON.stringify(body) }).catch(() => {
    throw new Error("the console does not answer; check that it is running, and try again");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({ error: response.statusText || "the call failed" }));
  const isSignedOut = response.status === 401 && path !== "/api/session";
  const message = isSignedOut ? "you are signed out; load the page again" : refusal.error;
  throw Object.assign(new Error(message), { status: response.status, faults: refusal.faults ?? [] });
}

let toastTimer;
function toast(message) {
  $("#toast").textContent = sentence(message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").textContent = ""), 5000);
}

function onClick(selector, act) {
  document.addEventListener("click", async (event) => {
    const target = event.target.closest(selector);
    try {
      if (target) await act(target);
    } catch (error) {
      toast(error.message);
    }
  });
}

function fill(place, html) {
  place.innerHTML = html;
  showLocalTimes(place);
}

function showLocalTimes(within) {
  for (const time of $$("time", within)) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
}

// Signing in

async function signIn(token) {
  try {
    await call("POST", "/api/session", { token });
    location.reload();
  } catch (error) {
    $(".fault").textContent = sentence(error.message);
  }
}

function takeTokenFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  if ($("[data-sign-in]")) signIn(token);
}

document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-sign-in]")) return;
  event.preventDefault();
  signIn($("#token").value);
});
onClick("[data-sign-out]", () => call("DELETE", "/api/session").then(() => location.assign("/")));

// Verdicts

const givenVerdicts = []; // each with its story and the verdict before it, for undoing
let sending = Promise.resolve(); // verdicts go one at a time, so that Kafka has them in order

function sendVerdict(story, relevant) {
  const feedback = { profile: story.dataset.profile, life: story.dataset.life, doc_id: story.dataset.doc, relevant };
  sending = sending.catch(() => {}).then(() => call("POST", "/api/feedback", feedback));
  return sending;
}

const verdictOf = (story) => JSON.parse($("[data-verdict][aria-pressed=true]", story)?.dataset.verdict ?? "null");

async function setVerdict(story, relevant) {
  const show = (verdict) => {
    for (const button of $$("[data-verdict]", story)) button.ariaPressed = button.dataset.verdict === String(verdict);
  };
  const before = verdictOf(story);
  show(relevant);
  try {
    await sendVerdict(story, relevant);
  } catch (error) {
    show(before);
    throw new Error(`not saved: ${error.message}`);
  }
}

onClick("[data-verdict]", (button) => {
  const story = button.closest("[data-doc]");
  givenVerdicts.push([story, verdictOf(story)]);
  return setVerdict(story, button.ariaPressed === "true" ? null : button.dataset.verdict === "true");
});

onClick("[data-withdraw]", async (button) => {
  const row = button.closest("[data-doc]");
  await sendVerdict(row, null);
  $("[data-withdraw]", row.nextElementSibling ?? row.previousElementSibling ?? row).focus();
  row.remove();
  toast("judgement withdrawn");
});

// Keys

const currentStory = () => document.activeElement.closest(".story") ?? $(".story[data-only]");

function move(step) {
  const stories = $$(".story");
  stories[Math.min(Math.max(stories.indexOf(currentStory()) + step, 0), stories.length - 1)]?.focus();
}

function judgeByKey(verdict) {
  if ($("[data-question]")) return $(`[data-answer=${verdict}]`).click();
  if (!currentStory()) return move(0);
  const button = $(`[data-verdict=${verdict}]`, currentStory());
  if (button?.ariaPressed === "false") button.click();
  move(1);
}

function undo() {
  if ($("[data-undo-answer]")) return $("[data-undo-answer]").click();
  const [story, before] = givenVerdicts.pop() ?? [];
  story?.focus();
  if (story) setVerdict(story, before).catch((error) => toast(error.message));
}

const KEYS = {
  j: () => move(1),
  k: () => move(-1),
  y: () => judgeByKey(true),
  n: () => judgeByKey(false),
  s: () => $("[data-answer=null]")?.click(),
  u: undo,
  o: () => currentStory() && $("[data-open]", currentStory())?.click(),
  r: () => $("[data-more]") && location.reload(),
};

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("textarea, input:not([type=range], [type=checkbox])");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  (event.key === "Enter" && event.target.matches(".story") ? KEYS.o : KEYS[event.key])?.();
});

// The inbox

async function watchForNews(inbox) {
  for (;;) {
    await pause($("[data-empty]") ? 1500 : 5000);
    if (document.hidden) continue;
    const newest = await call("GET", inbox.dataset.news).then((response) => response.text(), () => "");
    if (newest && newest !== inbox.dataset.newest) break;
  }
  if ($("[data-empty]")) location.reload();
  else $("[data-more]").hidden = false;
}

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

async function loadParts() {
  for (const place of $$("[data-load]")) {
    try {
      fill(place, await (await call("GET", place.dataset.load)).text());
    } catch (error) {
      place.replaceChildren(element("span", `${sentence(error.message)}. Load the page again to retry.`));
    }
  }
  const control = $("[data-effect]");
  if (control) showThresholdEffect(control, Number(control.dataset.threshold));
}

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

window.addEventListener("hashchange", takeTokenFromLink);
document.addEventListener("DOMContentLoaded", () => {
  takeTokenFromLink();
  showLocalTimes(document);
  loadParts();
  if ($(".side [aria-current]")) $(".side").scrollLeft = $(".side [aria-current]").offsetLeft - 80; // a row, on a phone
  if ($("[data-editor]")) setUpEditor($("[data-editor]"));
  if ($("[data-news]")) watchForNews($("[data-news]"));
  if ($("[data-reload]")) pause(3000).then(() => location.reload());
});
