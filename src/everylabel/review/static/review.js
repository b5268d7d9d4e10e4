// Keys and the search box. Names reach the page only as text.
const search = document.querySelector("#search");
const box = search?.elements.label;
const list = document.querySelector("#found");
let found = [];
let chosen = 0;
let lookup = Promise.resolve();
let isLeaving = false;

document.addEventListener("submit", (event) => {
  if (isLeaving) event.preventDefault();
  isLeaving = true;
});
addEventListener("pageshow", (event) => event.persisted && location.reload());

document.addEventListener("keydown", (event) => {
  // A key that is held down must not answer for images that nobody has seen.
  if (event.target === box || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/" && box) {
    event.preventDefault();
    box.focus();
  }
  [...document.querySelectorAll("[data-key]")].find((button) => button.dataset.key === event.key.toLowerCase())?.click();
});

function accept(name) {
  box.value = name;
  search.requestSubmit();
}

function draw() {
  list.replaceChildren(...found.map((taxon, position) => {
    const [item, name, details] = ["li", "b", "small"].map((tag) => document.createElement(tag));
    name.textContent = taxon.name;
    details.textContent = [taxon.other, taxon.rank + (taxon.above && ` in ${taxon.above}`)].filter(Boolean).join(" · ");
    item.append(name, details);
    item.role = "option";
    item.ariaSelected = position === chosen;
    item.addEventListener("mousedown", () => accept(taxon.name));
    return item;
  }));
  list.children[chosen]?.scrollIntoView({ block: "nearest" });
}

async function lookUp() {
  const text = box.value;
  const taxa = await fetch(`${search.dataset.source}&${new URLSearchParams({ text })}`).then((reply) => reply.json()).catch(() => []);
  if (text !== box.value || document.activeElement !== box) return;
  [found, chosen] = [taxa, text.trim() ? 0 : -1];
  draw();
}

for (const kind of ["input", "focus"]) box?.addEventListener(kind, () => (lookup = lookUp()));
box?.addEventListener("blur", () => list.replaceChildren());
box?.addEventListener("keydown", async (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    event.preventDefault();
    chosen = Math.max(0, Math.min(found.length - 1, chosen + step));
    draw();
  } else if (event.key === "Escape") {
    box.blur();
  } else if (event.key === "Enter" && !event.isComposing) {
    event.preventDefault();
    await lookup; // or a quick typist would accept a match for half the word
    accept(found[chosen]?.name ?? box.value);
  }
});
