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

onReady(() => {
  if ($(".side [aria-current]")) $(".side").scrollLeft = $(".side [aria-current]").offsetLeft - 80; // a row, on a phone
  if ($("[data-news]")) watchForNews($("[data-news]"));
});
