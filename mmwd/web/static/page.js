// Conveniences only: every page works without them.

const TYPING_PAUSE_MS = 90;

// The server's own HTML, in which all transcript text is escaped. Null if it could not be had.
async function load(address, signal) {
  const notice = document.getElementById("unreachable");
  try {
    const response = await fetch(address, { signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    notice.hidden = true;
    return page;
  } catch (error) {
    if (error.name !== "AbortError") notice.hidden = false;
    return null;
  }
}

for (const form of document.querySelectorAll("form[data-live]")) {
  let timer, underWay;
  const refresh = async () => {
    clearTimeout(timer);
    if (!form.checkValidity()) return; // A year that is still being typed, such as 0020.
    underWay?.abort();
    underWay = new AbortController();
    const address = `?${new URLSearchParams([...new FormData(form)].filter(([, value]) => value))}`;
    const page = await load(address, underWay.signal);
    if (!page) return;
    const results = page.getElementById("results");
    if (!results) return location.assign(address); // Signed out, most likely.
    document.getElementById("results").replaceWith(results);
    history.replaceState(null, "", address);
  };
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(refresh, TYPING_PAUSE_MS);
  });
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || event.target.type !== "search") return;
    event.preventDefault();
    refresh();
  });
}

// More results take the place of these, and the page stays where it is.
document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-more]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const results = (await load(link.href))?.getElementById("results");
  if (!results) return location.assign(link.href);
  const known = new Set([...document.querySelectorAll("#results .row")].map((row) => row.id));
  const top = scrollY;
  document.getElementById("results").replaceWith(results);
  history.replaceState(null, "", link.href);
  scrollTo(0, top);
  [...results.querySelectorAll(".row")].find((row) => !known.has(row.id))?.focus({ preventScroll: true });
});

for (const details of document.querySelectorAll("details[data-source]")) {
  details.addEventListener("toggle", async () => {
    if (!details.open || details.querySelector(".part")) return;
    const parts = (await load(details.dataset.source))?.querySelectorAll(".part");
    if (parts?.length) details.querySelector(".call").replaceChildren(...parts);
  });
}

for (const button of document.querySelectorAll("button[data-copy]")) {
  button.addEventListener("click", async () => {
    const source = document.getElementById(button.dataset.copy);
    getSelection().selectAllChildren(source);
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = button.dataset.done;
  });
}

function step(by) {
  const stops = [...document.querySelectorAll("[data-stop]")];
  const at = stops.indexOf(document.activeElement.closest("[data-stop]"));
  const next = at < 0 ? stops.find((stop) => stop.getBoundingClientRect().top >= 0) : stops[at + by];
  (next ?? (by < 0 ? document.querySelector("input[type=search]") : null))?.focus();
}

function goToSearch() {
  const box = document.querySelector("input[type=search]");
  if (box) box.select();
  else document.querySelector(".brand").click();
}

// By key position, so that they work in a Russian layout too.
const KEYS = {
  Slash: goToSearch,
  KeyJ: () => step(1),
  KeyK: () => step(-1),
  KeyO: () => document.activeElement.closest("article")?.querySelector("summary")?.click(),
  BracketLeft: () => document.querySelector("a[rel=prev]")?.click(),
  BracketRight: () => document.querySelector("a[rel=next]")?.click(),
};

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const arrow = { ArrowDown: KEYS.KeyJ, ArrowUp: KEYS.KeyK }[event.key];
  const shortcut = event.key === "/" ? goToSearch : KEYS[event.code];
  const isTyping = event.target.matches("input, textarea, select");
  const action = (event.target.matches("input[type=search], .row") && arrow) || (!isTyping && shortcut);
  if (!action) return;
  event.preventDefault();
  action();
});
