// A batch: a folder or a zip of people, to a table, a CSV and each person's page.

import { call, forget, form } from "./api.js";
import { byId, clearOutput, element, inTurn, onDrop, removable, requireSize, showError, showOutput, showPage, showProgress, takeFiles } from "./view.js";

let model;
let study = []; // the files of a folder, or a zip
const additions = new Map(); // single files by name, which join the study or replace their namesakes in it
let upload = null; // the ID under which the server holds the scored batch
let table = null; // what shows it, with where it was scrolled to
let opened = null; // the row whose page is shown

export function useModel(chosen) {
  model = chosen;
  byId("batch-tr").disabled = byId("batch-tr-label").hidden = model.matrices;
}

export async function followModel() {
  const hadResult = Boolean(table);
  changed();
  if (hadResult) await score();
}

function changed() {
  if (upload) forget(upload);
  upload = table = opened = null;
  clearOutput();
}

function showFiles(remark = "") {
  changed();
  const chosen = study.length > 1 ? `${study.length} files are chosen.` : (study[0]?.[0] ?? "");
  byId("picked").textContent = remark + (chosen || (additions.size === 1 ? "Now choose the folder or the zip of the scans." : ""));
  const remove = (name) => () => (additions.delete(name), showFiles());
  byId("added").replaceChildren(...[...additions.keys()].map((name) => removable(name, "", "", remove(name))));
}

export function clear() {
  study = [];
  additions.clear();
  byId("batch-tr").value = "";
  showFiles();
}

// A folder or a zip takes the place of the last one. Single files are added to it.
export function add(files, remark) {
  const isStudy = ([path]) => path.includes("/") || /\.zip$/i.test(path);
  if (files.some(isStudy)) {
    // What was added to one study says nothing of the next one's people.
    if (study.length && topOf(study) !== topOf(files.filter(isStudy))) clear();
    study = files.filter(isStudy);
  }
  for (const [name, file] of files.filter((each) => !isStudy(each))) additions.set(name, file);
  showError("");
  showFiles(remark);
}

function topOf(files) {
  return files[0][0].split("/")[0];
}

function percent(probability) {
  const whole = Math.round(100 * probability);
  return whole > 99 ? "over 99%" : whole < 1 ? "under 1%" : `${whole}%`;
}

// One person's answer, by the heading of each column that it fills.
function cellsOf(person) {
  if (person.prediction) {
    const [value, low, high] = person.prediction.map((number) => number?.toPrecision(3));
    return { [`${model.target} (95% interval)`]: low ? `${value} (${low} to ${high})` : value };
  }
  const probabilities = person.probabilities ?? (person.probability === null ? {} : { [model.classes[1]]: person.probability });
  return Object.fromEntries(Object.entries(probabilities).map(([name, value]) => [`Probability of ${name}`, percent(value)]));
}

function tableOf(people) {
  const headings = [...new Set(people.flatMap((each) => Object.keys(cellsOf(each))))];
  const row = (tag, cells) => element("tr", {}, ...cells.map((content) => element(tag, {}, content)));
  const common = people.length > 1 ? people[0].warnings.filter((text) => people.every((each) => each.reason || each.warnings.includes(text))) : [];
  const rows = people.map((each, at) => {
    const link = element("button", { type: "button", className: "link", onclick: () => inTurn(() => open(at)) }, each.participant_id);
    const tossUp = each.probability !== null && Math.abs(each.probability - 0.5) <= 0.1 && "a toss-up";
    const remarks = [each.reason, tossUp, ...each.warnings.filter((text) => !common.includes(text))].filter(Boolean).join("; ");
    return row("td", [link, ...headings.map((heading) => cellsOf(each)[heading] ?? "–"), each.decision, remarks]);
  });
  const head = element("thead", {}, row("th", ["ID", ...headings, "Decision", "Remarks"]));
  return [
    ...common.map((text) => element("p", { className: "notice" }, `For everyone: ${text}.`)),
    element("p", { className: "muted" }, "Choose an ID to open that person's page."),
    element("div", { className: "scroll", tabIndex: 0 }, element("table", {}, head, element("tbody", {}, ...rows))),
  ];
}

async function send() {
  if (!study.length && !additions.size) throw new Error("Choose a folder or a zip first.");
  requireSize([...study, ...additions], model);
  if (upload) await forget(upload);
  upload = await call("POST", "uploads");
  const body = form({ tr: byId("batch-tr").disabled ? "" : byId("batch-tr").value, upload }, study, [...additions]);
  const progress = (share) => showProgress(share < 1 ? "Uploading…" : "Reading and scoring everyone…", share);
  return call("POST", `models/${encodeURIComponent(model.id)}/batch`, body, progress);
}

async function score() {
  changed();
  const batch = await send();
  const nodes = [
    element("h2", {}, `${batch.people.length} ${batch.people.length === 1 ? "person" : "people"}, scored by ${model.id}`),
    element("p", { className: `card ${model.look}` }, model.description),
    ...tableOf(batch.people),
    element("ul", { className: "muted" }, ...batch.notes.map((note) => element("li", {}, note))),
  ];
  table = { nodes, download: { text: "Download the CSV", name: "predictions.csv", blob: new Blob([batch.csv], { type: "text/csv" }) } };
  showOutput(table.nodes, table.download, "table");
}

async function open(row) {
  const ask = () => call("GET", `uploads/${upload}/people/${row}?atlas=${encodeURIComponent(byId("atlas").value)}`);
  showProgress("Drawing the page…");
  // The server forgets a batch that lies unused. The page still has its files.
  const answer = await ask().catch(async (error) => (error.status === 410 ? (await send(), ask()) : Promise.reject(error)));
  if (opened === null) {
    table.scrolled = scrollY;
    history.pushState({}, "");
    clearOutput();
  }
  opened = row;
  showPage(answer.page, "row");
}

function back() {
  if (opened === null) return;
  opened = null;
  showOutput(table.nodes, table.download, "table");
  scrollTo(0, table.scrolled);
}

for (const input of ["folder", "zip", "additions"].map(byId)) input.onchange = () => add(takeFiles(input));
onDrop(byId("drop-batch"), (dropped) => inTurn(async () => add(await dropped)));
byId("batch-tr").oninput = changed;
byId("clear-batch").onclick = () => inTurn(clear);
byId("atlas").addEventListener("change", () => inTurn(() => opened !== null && open(opened)));
byId("back").onclick = () => history.back();
addEventListener("popstate", back);
addEventListener("pagehide", () => upload && forget(upload));
byId("batch").onsubmit = (event) => {
  event.preventDefault();
  inTurn(score);
};
