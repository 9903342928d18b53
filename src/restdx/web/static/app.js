// Starts the page, and tells its two forms which model is chosen.

import { call } from "./api.js";
import * as batch from "./batch.js";
import * as person from "./person.js";
import { byId, inTurn } from "./view.js";

let models = [];

async function showModel() {
  const model = models[byId("model").selectedIndex];
  Object.assign(byId("about"), { textContent: model.description, className: model.look });
  person.useModel(model);
  batch.useModel(model);
  await (byId("mode").value === "batch" ? batch : person).followModel();
}

async function showMode() {
  byId("batch").hidden = byId("mode").value !== "batch";
  byId("person").hidden = !byId("batch").hidden;
  batch.clear();
  await person.clear();
}

async function start() {
  try {
    models = await call("GET", "models");
  } catch (error) {
    byId("unlock").hidden = error.status !== 401;
    if (error.status !== 401 || byId("token").value) throw error;
    return;
  }
  byId("model").replaceChildren(...models.map((model) => new Option(model.id)));
  await showModel();
  await showMode();
  [byId("unlock").hidden, byId("app").hidden] = [true, false];
}

person.onSeveralPeople(async (files) => {
  byId("mode").value = "batch";
  await showMode();
  batch.add(files, "These look like several people's files, so they are now a batch. ");
});
byId("model").onchange = () => inTurn(showModel);
byId("mode").onchange = () => inTurn(showMode);
byId("unlock").onsubmit = (event) => {
  event.preventDefault();
  inTurn(start);
};
inTurn(start);
