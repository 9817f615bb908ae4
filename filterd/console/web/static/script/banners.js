// The banners follow the console's health, so that they come and go without a reload.
const SECONDS_BETWEEN_BANNERS = 5;

onReady(async () => {
  const place = $("[data-banners]");
  let shown = place?.innerHTML.trim();
  while (place) {
    await pause(SECONDS_BETWEEN_BANNERS * 1000);
    if (document.hidden) continue;
    const html = await call("GET", "/parts/banners").then((response) => response.text(), () => shown);
    if (html.trim() !== shown) fill(place, (shown = html.trim()));
  }
});
