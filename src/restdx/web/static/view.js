// The parts of the page that one person and a batch share.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

let mistaken = null; // the field that the error is about

// Messages come from the server as text, so a field is known by being named in one.
function fieldNamedIn(message) {
  if (!byId("unlock").hidden) return byId("token");
  if (!byId("batch").hidden) return byId(/\bTR\b/.test(message) ? "batch-tr" : /Further files/.test(message) ? "additions" : "folder");
  const fields = [...byId("covariates").querySelectorAll("[name]")].map((field) => [field.name, field]);
  const named = [["TR", byId("tr")], ...fields, ["The ID", byId("id")]];
  return named.find(([name, field]) => !field.disabled && ` ${message} `.replace(/\W+/g, " ").includes(` ${name} `))?.[1] ?? byId("files");
}

export function showError(message) {
  const error = Object.assign(byId("error"), { textContent: message, hidden: !message });
  mistaken?.removeAttribute("aria-invalid");
  mistaken = message ? fieldNamedIn(message) : null;
  if (!mistaken?.checkVisibility()) mistaken = null;
  if (mistaken) {
    mistaken.ariaInvalid = "true";
    mistaken.closest("label").after(error);
  } else byId("errors").append(error);
  if (message) error.scrollIntoView({ block: "nearest" });
}

addEventListener("input", ({ target }) => target === mistaken && showError(""));

export function showProgress(text, share) {
  byId("status").textContent = text;
  byId("progress").hidden = !text;
  if (share < 1) byId("progress").value = share;
  else byId("progress").removeAttribute("value");
}

let queue = Promise.resolve();
let waiting = 0;

// Actions run in the order in which they were asked for, so a slow answer never lands on a later person.
export function inTurn(action) {
  byId("app").ariaBusy = String(++waiting > 0);
  queue = queue
    .then(() => (showError(""), action()))
    .catch((error) => showError(error.message))
    .finally(() => {
      showProgress("");
      byId("app").ariaBusy = String(--waiting > 0);
    });
}

export function clearOutput() {
  byId("output").hidden = true;
  byId("result").replaceChildren();
  URL.revokeObjectURL(byId("download").href);
}

// `kind` is "person", "table", or "row" for one person of a batch.
export function showOutput(nodes, download, kind) {
  const isNew = byId("output").hidden;
  URL.revokeObjectURL(byId("download").href);
  byId("result").replaceChildren(...nodes);
  Object.assign(byId("download"), { textContent: download.text, download: download.name, href: URL.createObjectURL(download.blob) });
  byId("atlas-label").hidden = kind === "table" || byId("atlas").length < 2;
  byId("next").hidden = kind !== "person";
  byId("back").hidden = kind !== "row";
  byId("output").hidden = false;
  if (isNew) {
    byId("result").focus({ preventScroll: true });
    byId("output").scrollIntoView();
  }
}

export function showPage(html, kind) {
  // The server escaped every name in the page.
  const page = new DOMParser().parseFromString(html, "text/html");
  const name = `${page.querySelector("h1").textContent.replace(/^Result for /, "")}.html`;
  const blob = new Blob([html], { type: "text/html" });
  showOutput([...page.querySelector("main").childNodes], { text: "Download the printable page", name, blob }, kind);
}

export function removable(name, text, className, remove) {
  const button = element("button", { type: "button", className: "quiet", ariaLabel: `Remove ${name}`, onclick: () => inTurn(remove) }, "Remove");
  return element("li", { className }, element("span", {}, name, element("small", {}, text)), button);
}

export function requireSize(files, model) {
  if (files.reduce((size, [, file]) => size + file.size, 0) > model.largest_upload) {
    throw new Error(`The files are over the limit of ${model.largest_upload / 2 ** 20} MB. Give fewer, or series in place of images.`);
  }
}

async function filesIn(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((...settle) => entry.file(...settle))]];
  const reader = entry.createReader();
  const found = [];
  // A folder is listed a hundred entries at a time.
  for (let entries; (entries = await new Promise((...settle) => reader.readEntries(...settle))).length; ) {
    found.push(...(await Promise.all(entries.map(filesIn))).flat());
  }
  return found;
}

// Calls `use` with a promise of [path, file] pairs.
export function onDrop(zone, use) {
  zone.ondragover = (event) => (event.preventDefault(), zone.classList.add("dropping"));
  zone.ondragleave = () => zone.classList.remove("dropping");
  zone.ondrop = (event) => {
    event.preventDefault();
    zone.classList.remove("dropping");
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const lists = items.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry ? filesIn(entry) : [[item.getAsFile().name, item.getAsFile()]];
    });
    use(Promise.all(lists).then((each) => each.flat()));
  };
}

// The files of an input, which is emptied so that the same file can be chosen again.
export function takeFiles(input) {
  const files = [...input.files].map((file) => [file.webkitRelativePath || file.name, file]);
  input.value = "";
  return files;
}
