// Behaviour that any page can ask for with a data attribute.

export const FAILED = document.body.dataset.failed;
// Makes the server answer a script: plain text for a refusal, and 401 once the session has ended.
export const FROM_SCRIPT = { "HX-Request": "true" };

/** Why a request was refused, in the server's words if it sent any. */
export function reason(contentType, body) {
  return contentType?.startsWith("text/plain") ? body : FAILED;
}

function notify(text) {
  const notice = Object.assign(document.createElement("p"), { className: "notice error floating", textContent: text });
  document.getElementById("notices").replaceChildren(notice);
}

document.addEventListener("htmx:responseError", ({ detail: { xhr } }) =>
  notify(reason(xhr.getResponseHeader("Content-Type"), xhr.responseText)),
);
document.addEventListener("htmx:sendError", () => notify(FAILED));

// A post that ends in a download leaves the page as it is, so its form works again after a while.
const BUSY_MILLISECONDS = 5000;

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented) return;
  const question = form.dataset.confirm;
  if (form.ariaBusy || (question && !confirm(question))) return event.preventDefault();
  if (form.method !== "post") return;
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), BUSY_MILLISECONDS);
});

// The browser words its own objections in its own language, which need not be the page's.
document.addEventListener(
  "invalid",
  ({ target }) => {
    const words = document.getElementById("objections").dataset;
    const cause = Object.keys(words).find((name) => target.validity[name]);
    target.setCustomValidity((words[cause] ?? words.other).replace("{min}", target.min).replace("{max}", target.max));
  },
  true,
);
document.addEventListener("input", ({ target }) => {
  for (const field of target.form?.elements ?? [target]) field.setCustomValidity?.("");
});

// Arrow keys change a closed list at every step, so by keyboard the form waits for its button.
let byPointer = false;
document.addEventListener("pointerdown", () => (byPointer = true));
document.addEventListener("keydown", () => (byPointer = false));

document.addEventListener("change", ({ target }) => {
  if (byPointer && target.matches("[data-submit-on-change] select")) target.form.requestSubmit();
  if (target.matches("[data-tick-all]")) {
    for (const box of target.form.querySelectorAll("tbody [type=checkbox]")) box.checked = target.checked;
  }
});

document.addEventListener("click", async ({ target }) => {
  if (!target.dataset?.copy) return;
  const field = document.getElementById(target.dataset.copy);
  field.select();
  if (!navigator.clipboard) return; // Without HTTPS there is none, and the text stays selected.
  await navigator.clipboard.writeText(field.value);
  target.textContent = target.dataset.copied;
});

document.addEventListener("keydown", (event) => {
  const box = document.querySelector("main [type=search], #composer textarea");
  if (event.key === "/" && box && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    box.focus();
  }
});

// What is wider than its box scrolls by keyboard only if Tab stops at it.
function makeScrollersFocusable() {
  for (const box of document.querySelectorAll(".table, .scrolls, .prose table")) {
    if (box.scrollWidth > box.clientWidth) box.tabIndex = 0;
  }
}
makeScrollersFocusable();
addEventListener("resize", makeScrollersFocusable);

// A graph has its own document in the middle.
for (const box of document.querySelectorAll(".scrolls:has(.graph)")) box.scrollLeft = (box.scrollWidth - box.clientWidth) / 2;

// A long document comes in parts, and the server is never told the fragment.
function openPartWithPassage() {
  const anchor = location.hash.match(/^#passage-(\d+)$/)?.[1];
  const address = new URL(location);
  const isMissing = Boolean(anchor) && !document.querySelector(location.hash);
  const mayBeElsewhere = document.querySelector("[data-paged]") && address.searchParams.get("anchor") !== anchor;
  document.getElementById("passage-gone")?.toggleAttribute("hidden", !isMissing || Boolean(mayBeElsewhere));
  if (!isMissing || !mayBeElsewhere) return;
  address.searchParams.set("anchor", anchor);
  location.replace(address);
}
openPartWithPassage();
addEventListener("hashchange", openPartWithPassage);

// A page that the browser kept for its back button may hold text that has been revoked since.
addEventListener("pageshow", (event) => event.persisted && location.reload());
