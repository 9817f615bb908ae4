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
