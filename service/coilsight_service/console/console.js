// Keeps the page up to date.

import { showCoil, showDefect, showNoCoil } from "./coil.js";
import { $, cropImage, html, json, number } from "./page.js";
import "./preview.js";

const STATUS_MS = 1500;
const COILS_MS = 5000;
const DRIFT = 0.25;

const shown = new Map();
function changed(part, data) {
  const [before, now] = [shown.get(part), JSON.stringify(data)];
  shown.set(part, now);
  return before !== now;
}

function showState(text, tone, alerts) {
  Object.assign($("state"), { textContent: text, className: `badge ${tone}` });
  $("alerts").replaceChildren(...alerts.map((alert) => html("p", {}, alert)));
}

function cameraRow(camera) {
  const relative = (pair) => {
    const change = pair ? pair[0] / pair[1] - 1 : null;
    return html("td", { class: Math.abs(change) > DRIFT ? "undecided" : "" }, (change >= 0 ? "+" : "") + number(pair && 100 * change, 0, "%"));
  };
  const saturated = html("td", {}, number(camera.saturation && 100 * camera.saturation[0], 1, "%"));
  const frozen = html("td", { class: camera.repeats ? "undecided" : "" }, number(camera.repeats));
  return html("tr", {}, html("td", {}, camera.camera), relative(camera.brightness), relative(camera.sharpness), saturated, frozen);
}

let history = [];
async function updateStatus() {
  const [status, { recipes, errors }] = await Promise.all([json("status"), json("recipes")]);
  const frames = status.ok + status.defect + status.undecided;
  history = [...history.filter((one) => one.frames <= frames).slice(-6), { frames, at: performance.now() }];
  const rate = (1000 * (frames - history[0].frames)) / (history.at(-1).at - history[0].at || 1);
  const alerts = Object.entries(errors).map(([name, why]) => `Recipe ${name} did not load: ${why}`);
  if (status.store_error) alerts.push(`Coils are not being recorded: ${status.store_error}`);
  if (status.ready) showState(rate ? "Inspecting" : "Ready, no frames", rate ? "ok" : "undecided", alerts);
  else showState("Not ready", "defect", alerts);
  $("key-form").hidden = true;

  const tiles = [
    ["Frames a second", number(rate, 1), ""],
    ["Ok", number(status.ok), "ok"],
    ["Defect", number(status.defect), status.defect ? "defect" : ""],
    ["Undecided", number(status.undecided), status.undecided ? "undecided" : ""],
    ["Refused", number(status.refused), status.refused ? "undecided" : ""],
    ["Queue", `${status.queue.depth} / ${status.queue.capacity}`, ""],
  ];
  $("tiles").replaceChildren(...tiles.map(([name, value, tone]) => html("div", { class: "quiet" }, name, html("b", { class: tone }, value))));
  $("cameras").replaceChildren(...status.cameras.map(cameraRow));
  if (changed("recipes", recipes)) {
    $("recipes").textContent = recipes.map((one) => `${one.name} ${one.version} on ${one.engine}`).join(" · ");
    $("recipe").replaceChildren(...recipes.map((one) => new Option(one.name, one.name)));
  }
}

function defectCard(defect) {
  const open = () => {
    showDefect(defect);
    $("coil").value = defect.coil_id;
    updateCoils();
  };
  const where = html("span", {}, `${number(defect.position_m, 2, " m")} · ${number(defect.score, 2)}`);
  return html("button", { onclick: open }, cropImage(defect.crop), where, html("span", { class: "quiet" }, defect.coil_id));
}

async function updateCoils() {
  try {
    const [{ coils }, latest] = await Promise.all([json("coils"), json("defects?limit=10")]);
    if (changed("latest", latest)) {
      $("latest").replaceChildren(...(latest.length ? latest.map(defectCard) : [html("span", { class: "quiet" }, "None recorded")]));
    }
    const names = coils.map((one) => one.coil_id);
    if (changed("names", names)) $("coils").replaceChildren(...names.map((name) => new Option(name, name)));
    const wanted = $("coil").value || names[0];
    if (wanted && changed("coil", [wanted, coils.find((one) => one.coil_id === wanted)])) {
      const coil = await json(`coils/${encodeURIComponent(wanted)}`);
      if (wanted === ($("coil").value || names[0])) showCoil(coil);
    }
  } catch (error) {
    shown.delete("coil");
    showNoCoil(error.message);
  }
}

async function checkStatus() {
  try {
    await updateStatus();
  } catch (error) {
    const locked = error.status === 401;
    $("key-form").hidden = !locked;
    $("tiles").replaceChildren();
    showState(locked ? "Needs the API key" : "No connection", "defect", []);
  }
}

async function repeat(update, pause) {
  // Asking on with no key, or a wrong one, would only fill the server's count of refusals.
  if ($("key-form").hidden) await update();
  setTimeout(repeat, pause, update, pause);
}

$("coil").onchange = updateCoils;
$("key-form").onsubmit = async (event) => {
  event.preventDefault();
  sessionStorage.setItem("key", $("key").value.trim());
  await Promise.all([checkStatus(), updateCoils()]);
};
await repeat(checkStatus, STATUS_MS);
repeat(updateCoils, COILS_MS);
