// The server renders everything. This fetches its pages and fragments in place, so that the
// charts' library is loaded once, and works the pickers by keyboard.

const GONE = "The explorer does not answer. Is `bitmill explore` still running?";
const find = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const extended = (url, query) => `${url}${url.includes("?") ? "&" : "?"}${query}`;

// Going to another page cancels what the last one was still waiting for.
let visit = new AbortController();

async function fetched(url, options) {
  const response = await fetch(url, { signal: visit.signal, ...options });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return { response, page };
}

function problem(sentence) {
  const paragraph = Object.assign(document.createElement("p"), { className: "problem", role: "alert" });
  const button = Object.assign(document.createElement("button"), { textContent: "Try again" });
  button.dataset.retry = "";
  paragraph.append(`${sentence} `, button);
  return paragraph;
}

// Marks the page as busy while `work` runs, and says so if the explorer has gone.
async function working(work) {
  visit.abort();
  const { signal } = (visit = new AbortController());
  document.body.ariaBusy = "true";
  try {
    await work();
  } catch {
    if (!signal.aborted) find("main").replaceChildren(problem(GONE));
  }
  if (!signal.aborted) document.body.ariaBusy = null;
}

async function show(url, { isNew = true, focus = document.activeElement?.id } = {}) {
  const { response, page } = await fetched(url);
  const fresh = find("#page", page);
  if (!fresh || !find("#page")) return location.assign(url);
  const isSameView = new URL(response.url).pathname === location.pathname;
  history[isNew && response.url !== location.href ? "pushState" : "replaceState"](null, "", response.url);
  // The last answer stays, dimmed, until the next one comes.
  for (const slot of all(".slot", fresh)) {
    const last = find(`#${slot.id} > .content`);
    if (last) find(".content", slot).replaceWith(last);
  }
  all("noscript", fresh).forEach((one) => one.remove());
  find("#page").replaceWith(fresh);
  document.title = page.title;
  if (isNew && !isSameView) scrollTo(0, 0);
  (document.getElementById(focus) ?? find("main")).focus({ preventScroll: true });
  settle();
}

const go = (url, options) => working(() => show(url, options));

function settle() {
  const tab = find("nav [aria-current]");
  if (tab) tab.parentElement.scrollLeft = tab.offsetLeft - (innerWidth - tab.offsetWidth) / 2;
  window.drawCharts?.();
  all(".slot").forEach(fill);
}

async function fill(slot) {
  const { signal } = visit;
  slot.ariaBusy = "true";
  let content;
  try {
    const { response, page } = await fetched(slot.dataset.src);
    content = response.ok ? page.body.childNodes : [find(".problem", page) ?? problem("Reload the page.")];
  } catch {
    if (signal.aborted) return;
    content = [problem(GONE)];
  }
  find(".content", slot).replaceChildren(...content);
  slot.ariaBusy = null;
  window.drawCharts?.();
}

function refresh() {
  working(async () => {
    const { response, page } = await fetched("/refresh", { method: "POST" });
    if (response.ok) return show(location.href, { isNew: false });
    find("main").replaceChildren(find(".problem", page) ?? problem("Reload the page."));
  });
}

async function copy(button) {
  const text = find("pre", button.parentElement);
  getSelection().selectAllChildren(text);
  // A page that is served with no TLS to another machine has no clipboard, only the selection.
  await navigator.clipboard?.writeText(text.textContent);
  button.textContent = navigator.clipboard ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

// Resolves once the list matches what was typed.
let searched = Promise.resolve();

async function search(input) {
  const typed = input.value;
  const list = find(".choices", input.parentElement);
  const found = await fetched(extended(input.dataset.choices, new URLSearchParams({ search: typed })))
    .then(({ response, page }) => (response.ok ? page.body.childNodes : all(".problem", page)))
    .catch(() => [GONE]);
  if (input.value === typed) list.replaceChildren(...found);
}

const pickerOf = (element) => element.closest(".picker")?.firstElementChild;

addEventListener("click", (event) => {
  const { target } = event;
  all(".picker[open]").forEach((picker) => picker.contains(target) || (picker.open = false));
  if (target.closest("[data-refresh]")) return refresh();
  if (target.closest("[data-copy]")) return copy(target);
  if (target.closest("[data-retry]")) {
    const slot = target.closest(".slot");
    return slot ? fill(slot) : go(location.href, { isNew: false });
  }
  const link = target.closest("a[href^='/']:not([data-file])");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  const picker = pickerOf(link);
  if (picker) picker.parentElement.open = false;
  go(link.href, { focus: (picker ?? link).id });
});

addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.dataset.extends) return;
  event.preventDefault();
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  go(extended(form.dataset.extends, query), { focus: pickerOf(form)?.id });
});

addEventListener("input", ({ target }) => {
  if (target.dataset.choices) searched = search(target);
});

addEventListener("toggle", ({ target }) => {
  if (!target.matches(".picker[open]")) return;
  const menu = find(".menu", target);
  menu.style.translate = "";
  const beyond = menu.getBoundingClientRect().right + 12 - document.documentElement.clientWidth;
  menu.style.translate = `${Math.min(0, -beyond)}px`;
  if (matchMedia("(hover: hover)").matches) find("[data-choices]", menu)?.focus();
}, true);

addEventListener("focusin", ({ target }) => {
  all(".picker[open]").forEach((picker) => picker.contains(target) || (picker.open = false));
});

addEventListener("keydown", async (event) => {
  const { key, target } = event;
  const summary = pickerOf(target);
  if (!summary || (target.type === "date" && key !== "Escape")) return;
  const picker = summary.parentElement;
  if (key === "Escape") {
    picker.open = false;
    summary.focus();
  } else if (key === "Enter" && target.dataset.choices && target.value) {
    await searched;
    find(".choices a", picker)?.click();
  } else if (key === "ArrowDown" || key === "ArrowUp") {
    event.preventDefault();
    picker.open = true;
    const stops = all("[data-choices], .choices a", picker);
    stops.at((stops.indexOf(target) + (key === "ArrowDown" ? 1 : -1)) % stops.length)?.focus();
  }
});

addEventListener("cell", ({ target, detail }) => go(extended(target.dataset.users, detail)));
addEventListener("popstate", () => location.hash || go(location.href, { isNew: false }));
settle();
