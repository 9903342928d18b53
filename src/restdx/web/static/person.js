// One person: their files, their details, and a result that follows the model and the atlas.

import { call, forget, form } from "./api.js";
import { byId, clearOutput, element, inTurn, onDrop, removable, requireSize, showPage, showProgress, takeFiles } from "./view.js";

const MOST_FILES = 32;
const sent = new Map(); // the files by name, in case the server forgets them
let toBatch;
let unanswered = false;
let model;
let upload = null; // the ID under which the server holds the files
let understood = null;
let shown = null; // "upload" or "sample", once there is a result for the selectors to follow
let scored = false; // whether these files have had a result, even if it is no longer shown
let typedId = false;
const typed = {}; // the details, which outlast a change of model

// `handOver` is called with files that are several people's.
export function onSeveralPeople(handOver) {
  toBatch = handOver;
}

export function useModel(chosen) {
  model = chosen;
  const before = byId("atlas").value;
  byId("atlas").replaceChildren(...Object.keys(model.atlases).map((name) => new Option(name, name, false, name === before)));
  byId("covariates").replaceChildren(...Object.entries(model.covariates).map(covariateField));
  // A model that reads the site has asked for it already.
  if (!("site" in model.covariates)) byId("covariates").append(siteField());
  byId("sample").hidden = !model.sample;
}

export async function followModel() {
  clearOutput();
  await describe();
  if (shown === "sample" || (shown && byId("person").reportValidity())) await score(shown);
}

function covariateField([name, levels]) {
  const options = ["", ...levels, "other"].map((level) => new Option(level));
  const input = levels.length ? element("select", {}, ...options) : element("input", { inputMode: "decimal" });
  Object.assign(input, { name, required: true, value: typed[name] ?? "" });
  return element("label", {}, name[0].toUpperCase() + name.slice(1), input);
}

function siteField() {
  const options = [new Option("Another site, or not known", ""), new Option("Where the model was trained", "training")];
  // What was said of one model's training sites does not hold for the next one's.
  delete typed.scannedAt;
  return element("label", {}, "Scanned at", element("select", { name: "scannedAt" }, ...options));
}

// The server deletes files that lie unused. The page still has them, and sends them again.
async function onUpload(method, path, body, progress) {
  try {
    return await call(method, `uploads/${upload}${path}`, body, progress);
  } catch (error) {
    if (error.status !== 410) throw error;
    upload = await call("POST", "uploads");
    if (sent.size) await call("POST", `uploads/${upload}/files`, form({}, [...sent]));
    return call(method, `uploads/${upload}${path}`, body, progress);
  }
}

async function describe() {
  understood = upload && (await onUpload("GET", `?model_id=${encodeURIComponent(model.id)}`));
  byId("list").replaceChildren(...(understood?.files ?? []).map(fileItem));
  const missing = (understood?.missing ?? Object.keys(model.atlases)).map((name) => `${name} (${model.atlases[name]} regions)`);
  const kinds = model.matrices
    ? "Each is a connectivity matrix, as text, .npy or .mat."
    : "Each is region series, as text, .1D, .npy or .mat. Or add one NIfTI image in MNI space, with any confounds file.";
  byId("needs").textContent = missing.length ? `Still needed: a file for ${missing.join(", ")}. ${kinds}` : "";
  // A TR that the files state is theirs to give.
  const stated = understood?.tr;
  byId("tr").disabled = byId("tr-label").hidden = Boolean(stated) || model.matrices || !byId("atlas").length;
  Object.assign(byId("stated-tr"), { hidden: !stated, textContent: `TR: ${stated} s, as the files state.` });
  if (!typedId) byId("id").value = understood?.participant_id ?? "";
}

function fileItem(file) {
  const className = !file.usable ? "unusable" : file.aside ? "aside" : "";
  return removable(file.name, `${file.usable ? "" : "Cannot be used: "}${file.understood}`, className, () => removeFile(file.name));
}

function changed() {
  shown = null;
  clearOutput();
}

async function removeFile(name) {
  changed();
  await onUpload("DELETE", `/files?name=${encodeURIComponent(name)}`);
  // The server's name for a file has _ in place of some signs.
  for (const own of sent.keys()) if (own.replace(/[\x00-\x1f<>:"|?*]/g, "_").replace(/^[. ]+|[. ]+$/g, "") === name) sent.delete(own);
  await describe();
}

async function addFiles(files) {
  requireSize(files, model);
  if (files.length > MOST_FILES || files.some(([path]) => path.includes("/"))) return toBatch(files);
  // Files that come after an answer are the next person's, whatever was done in between.
  if (scored && !(unanswered && files.every(([name]) => sent.has(name)))) await clear();
  changed();
  upload ??= await call("POST", "uploads");
  try {
    await onUpload("POST", "/files", form({}, files), (share) => showProgress(share < 1 ? "Uploading…" : "Reading…", share));
    for (const [name, file] of files) sent.set(name, file);
  } finally {
    await describe();
  }
  if (understood.files.some((file) => file.of_a_batch)) await toBatch([...sent]);
}

export async function clear() {
  if (upload) await forget(upload);
  [upload, typedId, scored] = [null, false, false];
  sent.clear();
  for (const name in typed) delete typed[name];
  byId("person").reset();
  changed();
  await describe();
}

async function score(what) {
  const fields = { atlas: byId("atlas").value, page: true };
  showProgress("Checking the scan, scoring it and drawing the figures…");
  try {
    const answer = await (what === "sample" ? call("POST", `models/${encodeURIComponent(model.id)}/sample`, form(fields)) : scoreUpload(fields));
    showPage(answer.page, "person");
    // After "cannot say", a file of the same name is a correction.
    [shown, scored, unanswered] = [what, true, Boolean(answer.reason)];
  } catch (error) {
    clearOutput();
    throw error;
  }
}

function scoreUpload(fields) {
  if (!understood?.files.length) throw new Error("Add this person's files first.");
  const unusable = understood.files.find((file) => !file.usable);
  if (unusable) throw new Error(`${unusable.name}: ${unusable.understood} Or remove it from the list.`);
  const details = Object.fromEntries(Object.keys(model.covariates).map((name) => [name, typed[name] ?? ""]));
  const covariates = JSON.stringify({ site: typed.scannedAt ?? "", ...details });
  const tr = byId("tr").disabled ? "" : byId("tr").value;
  return onUpload("POST", "/predict", form({ ...fields, model_id: model.id, participant_id: byId("id").value, tr, covariates }));
}

byId("files").onchange = () => {
  const files = takeFiles(byId("files"));
  if (files.length) inTurn(() => addFiles(files));
};
onDrop(byId("drop-person"), (files) => inTurn(async () => addFiles(await files)));
byId("person").oninput = ({ target }) => {
  if (target.type === "file") return;
  if (target.name) typed[target.name] = target.value;
  if (target.id === "id") typedId = Boolean(target.value);
  changed();
};
byId("person").onsubmit = (event) => {
  event.preventDefault();
  inTurn(() => score("upload"));
};
byId("atlas").addEventListener("change", () => inTurn(() => shown && score(shown)));
byId("sample").onclick = () => inTurn(async () => (await clear(), score("sample")));
byId("clear").onclick = byId("next").onclick = () => inTurn(async () => (await clear(), byId("files").focus()));
addEventListener("pagehide", () => upload && forget(upload));
