// Conveniences only: every page works without them.

const TYPING_PAUSE_MS = 90;
const QUICKEST_LOOK_MS = 1000;
const SLOWEST_LOOK_MS = 15000;
const UNSETTLED_MESSAGES = 8; // Calls that were made together may get their results late.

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

// What is folded is fetched when it is first opened. The event does not bubble, so it is caught on its way down.
async function fill({ target: details }) {
  if (!details.open || !details.dataset.source || details.dataset.filled) return;
  const parts = (await load(details.dataset.source))?.querySelectorAll(details.dataset.take ?? ".part");
  if (!parts?.length) return;
  for (const part of parts) part.removeAttribute("id");
  details.dataset.filled = "yes";
  details.querySelector(".call").replaceChildren(...parts);
}
document.addEventListener("toggle", fill, true);

const outline = document.querySelector("details[data-beside]");
if (outline && matchMedia("(min-width: 70rem)").matches) outline.open = true;
outline?.addEventListener("click", (event) => {
  const message = document.getElementById(event.target.closest("a")?.hash.slice(1));
  if (!message) return;
  event.preventDefault();
  message.focus({ preventScroll: true });
  message.scrollIntoView();
});

// Of the marks in the message that a hit leads to, show where the most words of the query stand together.
function showMatch() {
  const marks = [...document.querySelectorAll(".focus mark")];
  const tops = marks.map((mark) => mark.getBoundingClientRect().top);
  const together = (at) =>
    new Set(marks.slice(at, at + 12).filter((_, step) => tops[at + step] - tops[at] < 40).map((mark) => mark.textContent.toLowerCase())).size;
  const best = marks.reduce((best, _, at) => (together(at) > together(best) ? at : best), 0);
  marks[best]?.scrollIntoView({ block: "center", inline: "nearest" });
}
addEventListener("load", () => requestAnimationFrame(showMatch));

// The last page of a session grows with it. Asking slows down while nothing is said.
async function follow(messages, pause) {
  await new Promise((resolve) => setTimeout(resolve, pause));
  const shown = [...messages.querySelectorAll(":scope > article")];
  let hasGrown = false;
  if (!document.hidden && shown.length) {
    const address = new URL(messages.dataset.grows, location);
    address.pathname += shown.at(-Math.min(shown.length, UNSETTLED_MESSAGES)).id;
    address.searchParams.set("view", "from");
    const page = await load(address);
    const isAtEnd = scrollY > 0 && scrollY + innerHeight >= document.documentElement.scrollHeight - 80;
    for (const article of page?.querySelectorAll("#messages > article") ?? []) {
      const known = shown.find((each) => each.id === article.id);
      if (!known) messages.append(article);
      else if (known.dataset.outcome !== article.dataset.outcome) known.replaceWith(article);
      hasGrown ||= !known;
    }
    if (hasGrown && isAtEnd) scrollTo(0, document.documentElement.scrollHeight);
    if (hasGrown && outline) {
      delete outline.dataset.filled;
      fill({ target: outline });
    }
  }
  follow(messages, hasGrown ? QUICKEST_LOOK_MS : Math.min(SLOWEST_LOOK_MS, pause * 1.2));
}
for (const messages of document.querySelectorAll("[data-grows]")) follow(messages, QUICKEST_LOOK_MS);

// The second click of a double click may land on the next page, and there on another note's button.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
});

for (const chart of document.querySelectorAll(".chart")) {
  const tell = (event) => {
    const title = event.target.closest("a")?.querySelector("title");
    if (title) document.getElementById("reading").textContent = title.textContent;
  };
  for (const kind of ["focusin", "pointerover"]) chart.closest("figure").addEventListener(kind, tell);
}

if (document.querySelector(".done")) {
  const address = new URL(location);
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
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
