// Each recipe's versions, and teaching a new one from the reviews.

import { attempt, button, count, html, json, mayChange, moment, number, panel, percent, quiet, READ_ONLY, repeat, table } from "./page.js";
import { defectCard } from "./picture.js";

const REFRESH_MS = 1500;
const PICTURED = 12;

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

function findings(finds) {
  if (!finds) return [null, null, null];
  const sizes = [...new Set(finds.marks.map((one) => one.size_px))];
  const marks = sizes.map((size) => `${size} px ${percent(mean(finds.marks.filter((one) => one.size_px === size).map((one) => one.found)))}`);
  const examples = Object.entries(finds.examples).map(([kind, share]) => `${kind} ${percent(share)}`);
  return [percent(mean(Object.values(finds.gross))), marks.join(", "), examples.join(", ") || null];
}

function comparison(defects) {
  const held = defects.filter((one) => one.held_back);
  const tally = (some, should) => {
    const own = some.filter((one) => one.should_alarm === should);
    return ["old", "new"].map((version) => `${number(own.filter((one) => one[version]).length)} of ${number(own.length)}`);
  };
  const rows = [["Held back", held], ["Learnt from", defects.filter((one) => !one.held_back)]].flatMap(([name, some]) => [
    [`${name}: defects found`, ...tally(some, true)],
    [`${name}: false alarms`, ...tally(some, false)],
  ]);
  const group = (title, tone, belongs) => {
    const own = defects.filter(belongs).sort((a, b) => b.held_back - a.held_back);
    const cards = own.slice(0, PICTURED).map((one) => defectCard(one, one.kind, one.held_back ? "held back" : "learnt from"));
    return [html("h3", { class: own.length > 0 && tone }, `${title}: ${number(own.length)}`), html("div", { class: "cards" }, cards), own.length > PICTURED && quiet(`And ${number(own.length - PICTURED)} more.`)];
  };
  return [
    quiet(held.length ? `The new version has not learnt from ${count(held.length, "reviewed defect")}. Only these are a fair test; a later teaching learns them.` : "There were too few new reviews to hold any back, so this is no fair test."),
    table(["Reviewed", "The current version", "The new version"], rows),
    group("Newly missed", "defect", (one) => one.should_alarm && one.old && !one.new),
    group("False alarms gone", "ok", (one) => !one.should_alarm && one.old && !one.new),
    group("False alarms that remain", "undecided", (one) => !one.should_alarm && one.new),
  ];
}

function view(recipe, about, act) {
  const control = (label, what, path, disabled) => button(label, attempt(what, () => act(path)), { disabled: disabled || !mayChange() });
  const job = recipe.teaching;
  const outdated = job?.state === "ready" && job.parent !== recipe.version;
  const log = job?.log && html("pre", {}, job.log.join("\n"));
  const teaching = {
    running: () => html("p", { class: "undecided", role: "status" }, `Teaching since ${moment(job.started_at)}. It takes only the time that the line leaves.`),
    failed: () => [html("p", { class: "defect", role: "alert" }, "The teaching failed, and nothing has changed:"), log],
    ready: () =>
      outdated
        ? quiet("The recipe has changed since it was taught. Teach it again.")
        : html(
            "div",
            { class: "candidate" },
            html("h3", {}, `Version ${job.version} is ready`),
            comparison(job.comparison),
            html("details", {}, html("summary", {}, "What the teaching said"), log),
            html("div", { class: "row" }, control("Switch at the next coil", "Switching", "switch"), control("Switch now", "Switching", "switch?when=now")),
          ),
  };
  const rows = recipe.versions.toReversed().map((one) => [
    one.version,
    one.version === recipe.version ? html("span", { class: "badge ok" }, "current") : control("Roll back to this", "Rolling back", `rollback?version=${one.version}`),
    moment(Date.parse(one.made_at) / 1000),
    Object.entries(one.frames).map(([use, total]) => `${use}: ${number(total)}`).join(", ") || null,
    `${+(100 * one.false_alarm_rate).toPrecision(6)}%`,
    ...findings(one.finds),
  ]);
  const kinds = about.kinds.map((kind) => (about.harmless.includes(kind) ? `${kind} (harmless)` : kind));
  return [
    html("div", { class: "row" }, html("h1", {}, recipe.name), html("span", { class: "end" }, control("Teach from the reviews", "Teaching", "teach", job?.state === "running"))),
    quiet(`${about.preset} on ${about.engine}. ${kinds.length ? `Kinds: ${kinds.join(", ")}.` : "It knows no kinds yet."} ${mayChange() ? "" : READ_ONLY}`),
    recipe.kept && html("p", { class: "undecided" }, `Version ${recipe.kept.version} goes on until the end of: ${recipe.kept.coils.join(", ")}.`),
    job && teaching[job.state](),
    table(["Version", "", "Made", "Learnt from", "False alarms", "Gross defects found", "Painted marks found", "Examples found"], rows),
  ];
}

export async function recipesPage(root, _, signal) {
  for (const { name } of (await json("recipes")).recipes) {
    const [node, path] = [root.appendChild(panel()), `recipes/${encodeURIComponent(name)}`];
    let shown;
    const act = async (action) => {
      await json(`${path}/${action}`, { method: "POST" });
      await refresh();
    };
    const refresh = async () => {
      const state = await Promise.all([json(path), json("recipes")]).catch((error) => error.message);
      if (JSON.stringify(state) === shown) return;
      shown = JSON.stringify(state);
      if (typeof state === "string") node.replaceChildren(html("p", { class: "defect" }, `${name} cannot be shown: ${state}`));
      else node.replaceChildren(html("div", {}, view(state[0], state[1].recipes.find((one) => one.name === name), act)));
    };
    repeat(signal, REFRESH_MS, refresh);
  }
}
