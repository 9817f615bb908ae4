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
  else toast("you are signed in already; to use the link's token, sign out and open it again");
}

document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-sign-in]")) return;
  event.preventDefault();
  signIn($("#token").value);
});
onClick("[data-sign-out]", () => call("DELETE", "/api/session").then(() => location.assign("/")));
window.addEventListener("hashchange", takeTokenFromLink);
onReady(takeTokenFromLink);
