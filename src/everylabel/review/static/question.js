// One image: its keys, the pictures to compare it with, and the search. Names reach the page only as text.

const askedAddress = viewer.image.getAttribute("src");
loaded(viewer.image).then((isShown) => {
  viewer.box.hidden = !isShown;
  select("#missing").hidden = isShown;
  if (isShown) enableAfterPause("image");
});

// Comparing

const frames = selectAll("#burst button");
let compared = null;

function compareWith(thumbnail) {
  compared = thumbnail?.dataset.show === askedAddress ? null : thumbnail;
  viewer.show(compared?.dataset.show ?? askedAddress);
  select("#comparing").hidden = !compared;
  select("#comparing span").textContent = `${compared?.dataset.caption}, only for comparison.`;
  for (const frame of frames) frame.ariaCurrent = frame === compared;
}

function showNeighbouringFrame(step) {
  const position = frames.indexOf(frames.includes(compared) ? compared : select("#burst .asked button"));
  if (frames[position + step]) compareWith(frames[position + step]);
}

for (const thumbnail of selectAll(".thumbnail")) {
  thumbnail.addEventListener("click", () => compareWith(thumbnail === compared ? null : thumbnail));
}
select("#comparing button").addEventListener("click", () => compareWith(null));

// Not on the list

const dialog = select("#unlisted");

async function askAboutUnlisted(name) {
  const save = dialog.querySelector(".main");
  if (select("#not-listed").matches(":disabled")) return;
  dialog.querySelector("[name=unlisted]").value = name;
  save.disabled = true; // or an Enter that bounces would save a misspelt name
  dialog.showModal();
  await pause();
  save.disabled = false;
}
select("#not-listed").addEventListener("click", () => askAboutUnlisted(box.value.trim()));

// Searching

const box = select("#search input");
const list = select("#found");
let options = [];
let chosen = -1; // Enter saves nothing until one is chosen
let lookup = Promise.resolve();

function save(name) {
  select("#typed").value = name;
  select("#typed").click();
}

function draw() {
  list.replaceChildren(...options.map((option, position) => {
    const [item, name, details] = ["li", "b", "small"].map((tag) => document.createElement(tag));
    name.textContent = option.name;
    details.textContent = option.details;
    item.append(name, details);
    item.role = "option";
    item.ariaSelected = position === chosen;
    item.addEventListener("click", option.choose);
    return item;
  }));
  box.ariaExpanded = options.length > 0;
  list.children[chosen]?.scrollIntoView({ block: "nearest" });
}

async function lookUp() {
  const text = box.value;
  const address = `${select("#search").dataset.source}&${new URLSearchParams({ text })}`;
  const taxa = text.trim() ? await fetch(address).then((reply) => reply.json()).catch(() => null) : null;
  if (text !== box.value || document.activeElement !== box) return;
  options = (taxa ?? []).map((taxon) => {
    const place = taxon.lineage.length ? `in ${taxon.lineage.slice(-2).join(" › ")}` : "";
    const details = [taxon.other, `${taxon.rank} ${place}`.trim()].filter(Boolean).join(" · ");
    return { name: taxon.name, details, choose: () => save(taxon.name) };
  });
  if (taxa) options.push({ name: `Not on the list: “${text.trim()}”`, details: "", choose: () => askAboutUnlisted(text.trim()) });
  chosen = taxa && (taxa.length === 0 || taxa[0].is_certain) ? 0 : -1;
  draw();
}

for (const kind of ["input", "focus"]) box.addEventListener(kind, () => (lookup = lookUp()));
box.addEventListener("blur", () => {
  options = [];
  draw();
});
list.addEventListener("mousedown", (event) => event.preventDefault()); // keeps the focus, and so the list, until the click
box.addEventListener("keydown", async (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Escape" && !event.isComposing) {
    box.value = "";
    box.blur();
  }
  if (event.isComposing || !(step || (event.key === "Enter" && !event.repeat))) return;
  event.preventDefault();
  await lookup; // or a quick typist would accept a match for half the word
  if (step) {
    chosen = Math.max(0, Math.min(options.length - 1, chosen + step));
    draw();
  } else if (options[chosen]) {
    options[chosen].choose();
  } else if (options.length) {
    list.dataset.hint = "Choose one with ↓ and Enter, or with a click.";
  }
});

// Keys. No letter is a command, so that typing a name always searches.

document.addEventListener("keydown", (event) => {
  if (isTyping(event) || dialog.open || event.metaKey || event.ctrlKey !== event.altKey) return; // both make AltGr
  const button = selectAll("[data-key]").find((own) => own.dataset.key === event.key);
  if (/^\p{L}$/u.test(event.key) || ["Dead", "Process"].includes(event.key)) {
    box.focus(); // in time for the letter to land there
    return;
  }
  if (event.key === " " && event.target.matches(":is(button, summary, a):focus-visible")) return;
  if (event.key === "/") box.focus();
  else if (event.key === "Escape") compareWith(null);
  else if (button) event.repeat || button.click();
  else if (!viewer.press(event.key)) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    showNeighbouringFrame(step);
  }
  event.preventDefault();
});
