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
