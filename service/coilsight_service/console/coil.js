// One run of a coil, for the quality engineer.

import { dispositionOf } from "./disposition.js";
import { FindList } from "./list.js";
import { CoilMap } from "./map.js";
import { address, api, attempt, button, coilLink, coilPath, count, facts, field, html, json, mayChange, moment, number, panel, put, query, quiet, repeat } from "./page.js";
import { cropPicture, kindOf, sizeOf } from "./picture.js";
import { loadCoil, sideName, stampOf } from "./report.js";

const REFRESH_MS = 2000;
const LISTED_GAPS = 8;

export async function defectPage(root, { id }) {
  const defect = await json(`defects/${encodeURIComponent(id)}`);
  location.replace(address("coil", { id: defect.coil_id, run: defect.run, defect: defect.id }));
}

function exports(coil) {
  const file = async (format) => URL.createObjectURL(await (await api(`${coilPath(coil.coil_id)}?${query({ run: coil.run, format })}`)).blob());
  const save = (format) => async () => html("a", { href: await file(format), download: `coil-${coil.coil_id.replace(/[^\w-]/g, "_")}.${format}` }).click();
  const print = async () => {
    const tab = window.open(); // now, since a browser allows it only right after a click
    tab.location = await file("certificate").catch((error) => (tab.close(), Promise.reject(error)));
  };
  return [button("Certificate", attempt("The certificate", print)), ...["csv", "json"].map((format) => button(format.toUpperCase(), attempt("The download", save(format))))];
}

function heading(coil) {
  const about = [
    coil.length_m == null ? "not ended" : number(coil.length_m, 1, " m"),
    coil.width_mm && number(coil.width_mm, 0, " mm wide"),
    coil.pass_no != null && `pass ${coil.pass_no}`,
    count(coil.frames, "frame"),
    count(coil.defectCount, "defect"),
    count(coil.gaps.length, "gap"),
    moment(coil.started_at ?? coil.first_frame_at),
    ...coil.recipes.map((one) => `${one.name} ${one.version}`),
  ];
  const runs = coil.runs.length > 1 && coil.runs.map((run) => (run.run === coil.run ? html("b", {}, `Run ${run.run}`) : coilLink(run, `Run ${run.run}`)));
  return [
    html("div", { class: "row" }, html("h1", {}, coil.coil_id), runs, html("span", { class: "row end" }, html("a", { href: address("review", { coil_id: coil.coil_id }) }, "Review its defects"), exports(coil))),
    html("p", { class: "quiet", id: "coil-facts" }, about.filter(Boolean).join(" · ")),
  ];
}

function findings(coil, showStretch) {
  const item = (one, text) => html("li", {}, `${sideName(one.side)}${one.camera ? `, camera ${one.camera}` : ""}: ${text}. `, button("Show", () => showStretch(one.from_m, one.to_m), { class: "link" }));
  const gaps = coil.gaps.toSorted((a, b) => b.to_m - b.from_m - (a.to_m - a.from_m));
  const items = [
    ...coil.faults.map((one) => item(one, one.message)),
    ...coil.repeats.map((one) => item(one, `${count(one.count, "mark")} every ${number(one.period_m, 3, " m")}, ${number(one.offset_mm, 0, " mm")} across. Check ${one.roll ?? `a roll of ${number(one.roll_diameter_mm, 0, " mm")} diameter`}`)),
    ...gaps.slice(0, LISTED_GAPS).map((one) => item(one, `not inspected from ${number(one.from_m, 2)} to ${number(one.to_m, 2, " m")} (${one.reason})`)),
  ];
  const rest = gaps.length > LISTED_GAPS && quiet(`The map and the CSV have ${count(gaps.length - LISTED_GAPS, "shorter gap")} more.`);
  return items.length > 0 && [html("ul", { id: "findings" }, items), rest];
}

function detail(coil, find, { zoom, review }) {
  const kind = html("input", { name: "kind", list: "kinds", required: true, maxlength: 64, size: 12 });
  const form = html(
    "form",
    { class: "row", onsubmit: (event) => (event.preventDefault(), review(kind.value)) },
    field("It is a", kind),
    html("datalist", { id: "kinds" }, [...new Set(coil.finds.kind)].filter((one) => one && one !== "unknown").map((value) => html("option", { value }))),
    html("button", {}, "Save"),
    button("False alarm", () => review("good")),
    find.review && button("Take the review back", () => review(null)),
  );
  return [
    html("div", { class: "row" }, html("h2", {}, `Defect #${find.id}`), button("Zoom to it", zoom)),
    cropPicture(find.crop),
    find.parts > 1 && quiet(`The worst of its ${find.parts} parts.`),
    facts({
      Coil: `${coil.coil_id}, run ${coil.run}`,
      Kind: kindOf(find) + (find.group === "harmless" ? " (harmless)" : ""),
      Side: find.side,
      Camera: find.camera,
      Along: number(find.position_m, 3, " m"),
      Across: number(find.offset_mm, 1, " mm"),
      "From the edge": find.edge_mm == null ? null : number(find.edge_mm, 1, " mm"),
      Size: sizeOf(find),
      Score: number(find.score, 2),
      "Repeats every": find.period_m && number(find.period_m, 3, " m"),
    }),
    mayChange() && form,
  ];
}

export async function coilPage(root, { id, run, defect }, signal) {
  root.append(quiet("Opening the coil…"));
  let coil = await loadCoil(id, run);
  if (signal.aborted) return;
  let picked = defect ? Number(defect) : null;
  const [top, decision, notes, aside, stale] = [html("div"), panel(), html("div"), html("aside", { class: "panel", id: "detail" }), html("p", { class: "defect", role: "alert" })];
  const list = new FindList((at) => pick(coil.finds.id[at]));
  const map = new CoilMap({ onView: (rows) => list.show(coil, rows), onPick: (at) => pick(coil.finds.id[at]) });
  signal.addEventListener("abort", () => map.close());

  function showDetail() {
    const at = coil.finds.id.indexOf(picked);
    const review = attempt("The review", async (kind) => {
      await json(`defects/${picked}/review`, { body: { kind } });
      await reload();
    });
    map.picked = at;
    aside.replaceChildren();
    put(aside, at < 0 ? quiet("Choose a defect on the map or in the list.") : detail(coil, coil.row(at), { zoom: () => map.zoomTo(coil.row(at)), review }));
    history.replaceState(null, "", address("coil", { id, run: coil.run, defect: at < 0 ? null : picked }));
  }

  function pick(chosen) {
    picked = chosen;
    showDetail();
    map.draw();
    aside.scrollIntoView({ block: "nearest" });
  }

  function showStretch(from, to) {
    const around = Math.max(0.2 * (to - from), 0.1);
    map.zoom([from - around, to + around]);
    map.node.scrollIntoView({ block: "nearest" });
  }

  async function show(before) {
    put(top, heading(coil));
    put(notes, findings(coil, showStretch));
    // What a person is typing stays, unless what it is about has changed.
    const differs = (part) => !before || JSON.stringify(part(before)) !== JSON.stringify(part(coil));
    if (differs((one) => [one.disposition, one.ended_at])) decision.replaceChildren(html("div", {}, dispositionOf(coil, { showDefect: pick, showStretch, reload })));
    if (differs((one) => one.row(one.finds.id.indexOf(picked)))) showDetail();
    map.picked = coil.finds.id.indexOf(picked);
    await map.show(coil);
  }

  async function reload() {
    const before = coil;
    coil = await loadCoil(id, coil.run);
    if (!signal.aborted) await show(before);
  }

  root.replaceChildren(top, stale, decision, panel(null, map.node, notes), html("div", { class: "split" }, panel(null, list.node), aside));
  await show();
  if (defect) aside.scrollIntoView({ block: "nearest" });
  repeat(signal, REFRESH_MS, async () => {
    try {
      const { coils } = await json(`coils?${query({ search: id, all_runs: true, since: coil.updated_at, limit: 1000 })}`);
      const now = coils.find((one) => one.number === coil.number);
      if (now && stampOf(now) !== stampOf(coil)) await reload();
      put(stale);
    } catch (error) {
      put(stale, `This may be out of date: ${error.message}`);
    }
  });
}
