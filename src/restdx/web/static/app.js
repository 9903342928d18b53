"use strict";
const byId = (id) => document.getElementById(id);
let models = [];

function call(method, path, body, onUpload) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, path);
    request.responseType = "json";
    if (byId("token").value) request.setRequestHeader("Authorization", `Bearer ${byId("token").value}`);
    if (onUpload) request.upload.onprogress = (event) => onUpload(event.loaded / event.total);
    request.onload = () => {
      if (request.status === 200) resolve(request.response);
      const message = request.response?.detail ?? `The server answered ${request.status}.`;
      reject(Object.assign(new Error(message), { status: request.status }));
    };
    request.onerror = () => reject(new Error("The server does not answer. Is restdx serve still running?"));
    request.send(body);
  });
}

function showError(message) {
  byId("error").textContent = message;
  byId("error").hidden = !message;
}

const chosen = () => models[byId("model").selectedIndex];

function showModel() {
  const model = chosen();
  const atlases = Object.entries(model.atlases);
  byId("atlas").replaceChildren(...atlases.map(([name]) => new Option(name)));
  byId("about").textContent = model.description;
  byId("needs").textContent =
    `Choose one file for each atlas: ${atlases.map(([name, size]) => `${name} (${size} regions)`).join(", ")}. ` +
    "Text, .1D, .npy and .mat all work. Or choose one NIfTI image in MNI space, with its confounds file if it is fMRIPrep's.";
  byId("covariates").replaceChildren(...Object.entries(model.covariates).map(covariateField));
  byId("sample").hidden = !model.sample;
}

function covariateField([name, levels]) {
  const label = document.createElement("label");
  const input = document.createElement(levels.length ? "select" : "input");
  if (levels.length) input.append(new Option("", ""), ...levels.map((level) => new Option(level)), new Option("other"));
  else input.inputMode = "decimal";
  Object.assign(input, { name, required: true });
  label.append(name[0].toUpperCase() + name.slice(1), input);
  return label;
}

async function score(path, form) {
  const [scan, progress, status] = ["scan", "progress", "status"].map(byId);
  if (scan.ariaBusy === "true") return;
  const showProgress = (share) => {
    if (share < 1) progress.value = share;
    else progress.removeAttribute("value");
    status.textContent = share < 1 ? "Uploading…" : "Scoring the scan and drawing the figures…";
  };
  form.set("atlas", byId("atlas").value);
  form.set("page", "true");
  showError("");
  showProgress(1);
  [scan.ariaBusy, progress.hidden, byId("output").hidden] = ["true", false, true];
  try {
    showResult(await call("POST", `api/models/${encodeURIComponent(chosen().id)}/${path}`, form, showProgress));
  } catch (error) {
    showError(error.message);
  } finally {
    [scan.ariaBusy, progress.hidden, status.textContent] = ["false", true, ""];
  }
}

function showResult(answer) {
  // The server escaped every name in the page.
  const page = new DOMParser().parseFromString(answer.page, "text/html");
  byId("result").replaceChildren(...page.querySelector("main").childNodes);
  const link = byId("download");
  URL.revokeObjectURL(link.href);
  link.href = URL.createObjectURL(new Blob([answer.page], { type: "text/html" }));
  link.download = `${answer.participant_id}.html`;
  byId("output").hidden = false;
  byId("result").focus({ preventScroll: true });
  byId("output").scrollIntoView();
}

async function start() {
  try {
    models = await call("GET", "api/models");
  } catch (error) {
    byId("unlock").hidden = error.status !== 401;
    showError(error.status === 401 && !byId("token").value ? "" : error.message);
    return;
  }
  showError("");
  byId("model").replaceChildren(...models.map((model) => new Option(model.id)));
  [byId("unlock").hidden, byId("scan").hidden] = [true, false];
  showModel();
}

byId("model").onchange = showModel;
byId("sample").onclick = () => score("sample", new FormData());
byId("unlock").onsubmit = (event) => {
  event.preventDefault();
  start();
};
byId("scan").onsubmit = (event) => {
  event.preventDefault();
  const form = new FormData();
  const files = [...byId("files").files];
  const limit = chosen().largest_upload;
  if (files.reduce((size, file) => size + file.size, 0) > limit) {
    return showError(`The files are over the limit of ${limit / 2 ** 20} MB. Run restdx extract, and upload the series.`);
  }
  for (const file of files) form.append("files", file);
  form.set("tr", byId("tr").value);
  const fields = [...byId("covariates").querySelectorAll("input, select")];
  form.set("covariates", JSON.stringify(Object.fromEntries(fields.map((field) => [field.name, field.value]))));
  score("predict", form);
};
start();
