// Sends a question and shows its answer as it is written. The server renders and sanitises all HTML.

import { FAILED, FROM_SCRIPT, reason } from "./site.js";

const composer = document.getElementById("composer");
const transcript = document.getElementById("transcript");

function add(className, text = "") {
  return transcript.appendChild(Object.assign(document.createElement("div"), { className, textContent: text }));
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

/** Returns why there is no answer, or nothing if there is one. */
async function stream(body, reply) {
  const response = await fetch(composer.action, { method: "POST", body, headers: FROM_SCRIPT });
  // After signing in again, the question is back in its box.
  if (response.status === 401) return location.assign(`?${new URLSearchParams({ q: body.get("q").slice(0, 500) })}`);
  if (!response.ok) return reason(response.headers.get("Content-Type"), await response.text());
  for await (const event of events(response)) {
    if (event.error) return event.error;
    if (event.thread) {
      composer.elements.thread.value = event.thread;
      history.replaceState(null, "", event.url);
    }
    const following = innerHeight + scrollY > document.body.scrollHeight - 160;
    if (event.partial) reply.innerHTML = event.partial;
    if (event.answer) {
      reply.outerHTML = event.answer;
      htmx.process(transcript);
    }
    if (following) scrollTo(0, document.body.scrollHeight);
    if (event.answer) return;
  }
  return FAILED;
}

async function ask(event) {
  event.preventDefault();
  const button = composer.querySelector("button");
  const field = composer.elements.q;
  const question = field.value.trim();
  if (button.disabled || !question) return;
  const body = new FormData(composer);
  transcript.querySelector(":scope > .notice")?.remove();
  const asked = add("said user", question);
  const reply = add("said assistant prose");
  reply.ariaBusy = "true";
  reply.scrollIntoView({ block: "nearest" });
  [field.value, button.disabled] = ["", true];
  const failure = await stream(body, reply).catch(() => FAILED);
  if (failure) {
    // What had been written goes: its source may just have been revoked.
    reply.remove();
    add("notice error", failure).role = "alert";
    if (!field.value) asked.remove();
    field.value ||= question;
  }
  button.disabled = false;
  if (document.activeElement === document.body) field.focus({ preventScroll: true });
}

if (composer) {
  composer.addEventListener("submit", ask);
  composer.elements.q.addEventListener("keydown", (event) => {
    // Enter also picks a candidate while Chinese is being typed. Safari reports that only as key code 229.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    event.preventDefault();
    composer.requestSubmit();
  });
  transcript.lastElementChild?.scrollIntoView();
  if ("atOnce" in composer.dataset) composer.requestSubmit();
}
