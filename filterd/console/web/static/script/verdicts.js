// Verdicts. A tick is shown only once Kafka has the verdict; until then, its button is busy.

const givenVerdicts = []; // each with its row and the verdict before it, for undoing
const lastSent = new Map(); // by profile and document: the call that the next must wait for, to keep their order
let waitingVerdicts = 0;

const shownVerdict = (row, state) => $(`[data-verdict][${state}=true]`, row)?.dataset.verdict;
const verdictOf = (row) => JSON.parse(row.dataset.sending ?? shownVerdict(row, "aria-pressed") ?? "null");

// The call is made at once and outlives the page, unless another about the same document is under way.
async function sendVerdict(row, relevant) {
  const { profile, life, doc, match } = row.dataset;
  const [key, feedback] = [JSON.stringify([profile, doc]), { profile, life, doc_id: doc, match, relevant }];
  const post = () => call("POST", "/api/feedback", feedback, {}, { keepalive: true });
  const earlier = lastSent.get(key);
  if (earlier) waitingVerdicts++;
  const sent = earlier ? earlier.catch(() => {}).then(() => (waitingVerdicts--, post())) : post();
  lastSent.set(key, sent);
  try {
    await sent;
  } finally {
    if (lastSent.get(key) === sent) lastSent.delete(key);
  }
  document.dispatchEvent(new CustomEvent("verdict-stored", { detail: { row, relevant } }));
}

function showVerdict(row, state, verdict) {
  for (const button of $$("[data-verdict]", row)) button.setAttribute(state, button.dataset.verdict === String(verdict));
}

async function setVerdict(row, relevant) {
  const turn = (row.turn = Symbol());
  row.dataset.sending = relevant;
  showVerdict(row, "aria-busy", relevant ?? shownVerdict(row, "aria-pressed"));
  $("[data-not-saved]", row)?.remove();
  try {
    await sendVerdict(row, relevant);
    for (const other of $$("[data-doc]")) { // a document's other texts share its one judgement
      const isSame = other.dataset.profile === row.dataset.profile && other.dataset.doc === row.dataset.doc;
      if (isSame) showVerdict(other, "aria-pressed", other === row ? relevant : null);
    }
  } catch (error) {
    const note = Object.assign(element("p", `Not saved: ${error.message}.`), { className: "fault" });
    note.dataset.notSaved = "";
    $(".verdicts", row).after(note);
    throw new Error(`not saved: ${error.message}`);
  } finally {
    if (row.turn === turn) {
      delete row.dataset.sending;
      showVerdict(row, "aria-busy", null);
    }
  }
}

function giveVerdict(row, relevant) {
  givenVerdicts.push([row, verdictOf(row)]);
  return setVerdict(row, relevant);
}

onClick("[data-verdict]", (button) => {
  const [row, relevant] = [button.closest("[data-doc]"), button.dataset.verdict === "true"];
  return giveVerdict(row, verdictOf(row) === relevant ? null : relevant);
});

onClick("[data-withdraw]", async (button) => {
  const row = button.closest("[data-doc]");
  await whileBusy(button, () => sendVerdict(row, null));
  $("[data-withdraw]", row.nextElementSibling ?? row.previousElementSibling ?? row).focus();
  row.remove();
  toast("judgement withdrawn");
});

addEventListener("beforeunload", (event) => waitingVerdicts && event.preventDefault());
