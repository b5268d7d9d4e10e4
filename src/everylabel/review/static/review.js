// What every page does: it takes no answer before the reviewer can have seen the images, and it watches the server.

// The usual limit for a double click. Whatever comes sooner after a page appears was meant for the page before.
const PAUSE_MS = 500;
const POLL_MS = 5000;

const select = (selector) => document.querySelector(selector);
const selectAll = (selector) => [...document.querySelectorAll(selector)];
const pause = () => new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
const isTyping = (event) => event.target.matches("input:not([type=checkbox]), select");

// Resolves to whether the image could be shown.
function loaded(image) {
  if (image.complete) return Promise.resolve(image.naturalWidth > 0);
  return new Promise((resolve) => {
    image.addEventListener("load", () => resolve(true), { once: true });
    image.addEventListener("error", () => resolve(false), { once: true });
  });
}

// Buttons that save something arrive disabled. `reason` is what their fieldset waits for.
async function enableAfterPause(reason) {
  await pause();
  for (const fieldset of selectAll(`fieldset[data-waits="${reason}"]`)) fieldset.disabled = false;
}
enableAfterPause("");

let isLeaving = false;
document.addEventListener("submit", (event) => {
  if (isLeaving) event.preventDefault();
  isLeaving ||= !event.defaultPrevented;
});
addEventListener("pageshow", (event) => event.persisted && location.reload());

document.addEventListener("click", (event) => {
  // The system knows a double click even where the user has set a longer limit than ours.
  if (event.detail > 1 && event.target.closest("button:not([type=button]), [role=option], .tile label")) {
    event.preventDefault();
    event.stopPropagation();
  }
  event.target.closest("[data-closes]")?.closest("dialog").close();
}, true);

document.addEventListener("keydown", (event) => {
  // A key that is held down must not answer for images that nobody has seen.
  if (event.repeat && event.key === "Enter") event.preventDefault();
  const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z";
  if (isUndo && !event.repeat && !isTyping(event)) select("#undo")?.click();
});

setInterval(async () => {
  if (document.hidden) return;
  const version = await fetch(document.body.dataset.versionSource).then((reply) => (reply.ok ? reply.text() : null)).catch(() => null);
  select("#stopped").hidden = version !== null;
  select("#outdated").hidden = version === null || version === document.body.dataset.version;
}, POLL_MS);
