// A coil's map, length against width, and the defect that was clicked.

import { $, api, cropImage, html, number, svg } from "./page.js";

const [WIDTH, HEIGHT, LEFT, BELOW] = [1000, 190, 62, 22];
const MAX_MARKS = 3000;
const MAX_FINDINGS = 6;

const runName = (one) => [one.side ?? "Strip", one.pass_no == null ? "" : `pass ${one.pass_no}`].filter(Boolean).join(", ");
const sameRun = (a, b) => a.side === b.side && a.pass_no === b.pass_no;
const extreme = (pick, values, start) => values.reduce((best, value) => (value == null ? best : pick(best, value)), start);

export function showDefect(defect) {
  const facts = {
    ...(defect.kind && { Kind: defect.kind }),
    Position: number(defect.position_m, 3, " m"),
    Across: number(defect.offset_mm, 1, " mm"),
    Size: defect.length_mm == null ? number(defect.area_px, 0, " px") : `${number(defect.length_mm, 1)} × ${number(defect.width_mm, 1, " mm")}`,
    Score: number(defect.score, 2),
    Camera: defect.camera ?? "–",
    ...(defect.period_m && { "Repeats every": number(defect.period_m, 3, " m") }),
  };
  const rows = Object.entries(facts).flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]);
  $("detail").replaceChildren(cropImage(defect.crop), html("dl", {}, ...rows));
}

function ticks(from, to, count) {
  const rough = (to - from) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, n) => +((first + n) * step).toPrecision(10));
}

function drawMap(coil, run) {
  const [tracks, gaps, defects] = [coil.tracks, coil.gaps, coil.defects].map((all) => all.filter((one) => sameRun(one, run)));
  const length = extreme(Math.max, [...tracks, ...gaps].map((one) => one.to_m), 0.001);
  const across = [...[...tracks, ...gaps].flatMap((one) => [one.from_mm, one.to_mm]), ...defects.map((one) => one.offset_mm)];
  const near = extreme(Math.min, across, 0);
  const far = extreme(Math.max, across, near + 1);
  const x = (metres) => LEFT + (metres / length) * (WIDTH - LEFT - 20);
  const y = (mm) => 6 + ((mm - near) / (far - near)) * (HEIGHT - BELOW - 6);
  // A defect is a speck at this scale, so a box has a least size.
  const box = (from, to, left, right, least, attributes, title) => {
    const [width, height] = [Math.max(x(to) - x(from), least), Math.max(y(right) - y(left), least)];
    const place = { x: (x(from) + x(to) - width) / 2, y: (y(left) + y(right) - height) / 2, width, height };
    return svg("rect", { ...place, ...attributes }, svg("title", {}, title));
  };
  const lane = (one) => [one.from_mm ?? near, one.to_mm ?? far];
  const worst = defects.filter((one) => one.position_m != null).sort((a, b) => b.score - a.score).slice(0, MAX_MARKS);
  const map = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "group", "aria-label": "Coil map" },
    ...tracks.map((one) => box(0, length, ...lane(one), 0, { class: "strip" }, one.camera ?? "")),
    ...ticks(0, length, 12).flatMap((metres) => [
      svg("line", { x1: x(metres), x2: x(metres), y1: y(near), y2: y(far) + 4 }),
      svg("text", { x: x(metres), y: HEIGHT - 4, "text-anchor": "middle" }, `${metres} m`),
    ]),
    ...ticks(near, far, 5).map((mm) => svg("text", { x: LEFT - 6, y: y(mm) + 4, "text-anchor": "end" }, `${mm} mm`)),
    ...gaps.map((gap) => box(gap.from_m, gap.to_m, ...lane(gap), 2, { class: "gap" }, gap.reason)),
    ...worst.reverse().map((defect) => {
      const [from, left] = [defect.position_m, defect.offset_mm ?? (near + far) / 2];
      const show = () => showDefect(defect);
      const attributes = { class: defect.period_m ? "spot repeat" : "spot", tabindex: 0, rx: 2, onfocus: show, onclick: show };
      return box(from, from + defect.length_mm / 1000, left, left + defect.width_mm, 7, attributes, number(from, 2, " m"));
    }),
  );
  const shown = worst.length < defects.length ? `: ${number(worst.length)} of ${number(defects.length)} defects are drawn` : "";
  const share = coil.coverage[run.side ?? ""];
  const coverage = share == null ? ", coverage unknown" : `, ${number(Math.floor(1000 * share) / 10, 1, "%")} inspected`;
  return [html("h3", {}, runName(run) + coverage + shown), map];
}

async function download(coil, format) {
  const response = await api(`coils/${encodeURIComponent(coil.coil_id)}?run=${coil.run}&format=${format}`);
  const href = URL.createObjectURL(await response.blob());
  html("a", { href, download: `coil-${coil.coil_id.replace(/[^\w-]/g, "_")}.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function showNoCoil(why) {
  $("maps").replaceChildren(html("p", { class: "quiet" }, why));
  for (const id of ["coil-facts", "findings"]) $(id).replaceChildren();
  $("exports").hidden = true;
}

export function showCoil(coil) {
  const runs = [...coil.tracks, ...coil.gaps].filter((one, at, all) => all.findIndex((other) => sameRun(one, other)) === at);
  $("maps").replaceChildren(...runs.flatMap((run) => drawMap(coil, run)));
  $("coil-facts").textContent = [
    coil.coil_id + (coil.runs.length > 1 ? `, run ${coil.run}` : ""),
    coil.length_m == null ? "not ended" : number(coil.length_m, 1, " m"),
    `${number(coil.frames)} frames`,
    `${number(coil.defects.length)} defects`,
    `${number(coil.gaps.length)} gaps`,
  ].join(" · ");
  const longest = coil.gaps.toSorted((a, b) => b.to_m - b.from_m - (a.to_m - a.from_m));
  const findings = [
    ...coil.faults.map((one) => (one.camera ? `Camera ${one.camera}: ` : "") + `${one.message}.`),
    ...coil.repeats.map(
      (one) =>
        `${one.count} marks every ${number(one.period_m, 3, " m")} at ${number(one.offset_mm, 0, " mm")} across: ` +
        `check a roll of ${number(one.roll_diameter_mm, 0, " mm")} diameter.`,
    ),
    ...longest.map(
      (gap) => `Not inspected from ${number(gap.from_m, 2)} to ${number(gap.to_m, 2, " m")}: ${gap.reason}` + (gap.camera ? `, camera ${gap.camera}.` : "."),
    ),
  ];
  $("findings").replaceChildren(...findings.slice(0, MAX_FINDINGS).map((text) => html("li", {}, text)));
  $("exports").hidden = false;
  for (const format of ["csv", "json"]) $(`export-${format}`).onclick = () => download(coil, format);
}
