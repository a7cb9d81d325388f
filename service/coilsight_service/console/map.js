// A coil's map, a plot for each side. Plotly draws it, and is given no text of a user's, since it reads text as markup.

import { button, count, html, number, percent, put, quiet } from "./page.js";
import { sideName } from "./report.js";

const COLOURS = ["#ff6b6b", "#5ab4ff", "#c792ff", "#4fd6c2", "#ff9de2", "#b5dd57", "#ff9f5a", "#8f9bff"];
const [UNNAMED, STEEL, GAP, TEXT] = ["#ffffff", "#3b4756", "#f5b342", "#b4c0cf"];
const CELL_PX = 9; // of the finds in one such square, only the worst is drawn, which keeps any coil fluid
const [HEIGHT_PX, LEAST_SPAN_M] = [190, 0.02];
const MARGIN = { l: 58, r: 12, t: 6, b: 38 };

let plotly;
const loadPlotly = () =>
  (plotly ??= new Promise((onload, fail) => {
    const onerror = () => fail(new Error("the plotting library did not load"), (plotly = null));
    document.head.append(html("script", { src: "plotly.js", onload, onerror }));
  }));

const extreme = (pick, values, start) => values.reduce((best, value) => (value == null ? best : pick(best, value)), start);
const boxes = (all, style) => ({
  x: all.flatMap(([from, to]) => [from, to, to, from, from, null]),
  y: all.flatMap(([, , low, high]) => [low, low, high, high, low, null]),
  mode: "lines",
  hoverinfo: "skip",
  ...style,
});

export class CoilMap {
  /** `onView` is given the rows of the finds in view, and `onPick` the row of one that was clicked. */
  constructor({ onView = () => {}, onPick = () => {}, controls = true } = {}) {
    Object.assign(this, { onView, onPick, controls, plots: new Map(), hidden: new Set(), range: null, across: new Map(), picked: null });
    [this.sides, this.legend, this.note] = [html("div"), html("div", { class: "legend" }), quiet()];
    const tools = [
      button("Zoom in", () => this.move(0.25, 0)),
      button("Zoom out", () => this.move(4, 0)),
      button("◀", () => this.move(1, -0.5), { "aria-label": "Towards the head" }),
      button("▶", () => this.move(1, 0.5), { "aria-label": "Towards the tail" }),
      button("Whole coil", () => this.zoom(null)),
    ];
    this.tools = html("div", { class: "row" }, controls && tools);
    this.node = html("div", { class: "map" }, this.tools, this.sides, this.legend, this.note);
  }

  async show(coil) {
    await loadPlotly();
    if (coil.number !== this.coil?.number) this.close();
    this.coil = coil;
    this.length = extreme(Math.max, [...coil.tracks, ...coil.gaps].map((one) => one.to_m), coil.length_m ?? 0);
    const labels = [...new Set(coil.finds.label)].sort();
    const named = labels.filter((label) => !["unknown", "false alarm"].includes(label));
    this.colours = new Map(labels.map((label) => [label, named.includes(label) ? COLOURS[named.indexOf(label) % COLOURS.length] : UNNAMED]));
    this.draw();
  }

  close() {
    for (const { plot } of this.plots.values()) window.Plotly.purge(plot);
    this.plots.clear();
    this.sides.replaceChildren();
  }

  zoom(range, side, across) {
    this.range = range;
    this.across.clear();
    if (across) this.across.set(side ?? "", across);
    this.draw();
  }

  move(factor, shift) {
    const [from, to] = this.range ?? [0, this.length];
    const span = Math.max(factor * (to - from), LEAST_SPAN_M);
    const start = Math.max(0, Math.min((from + to) / 2 + shift * span - span / 2, this.length - span));
    this.zoom(span < this.length ? [start, start + span] : null);
  }

  zoomTo({ position_m, length_mm, offset_mm, width_mm, side }) {
    if (position_m == null || offset_mm == null) return;
    const [along, aside] = [Math.max(0.1, length_mm / 2000), Math.max(20, width_mm / 2)];
    this.zoom([position_m - along, position_m + length_mm / 1000 + along], side, [offset_mm - aside, offset_mm + width_mm + aside]);
  }

  draw() {
    const { finds, coverage } = this.coil;
    const [from, to] = this.range ?? [-Infinity, Infinity];
    const inView = [];
    const tally = new Map([...this.colours.keys()].map((label) => [label, 0]));
    for (let at = 0; at < finds.id.length; at++) {
      const start = finds.position_m[at];
      if (this.range && (start == null || start > to || start + finds.length_mm[at] / 1000 < from)) continue;
      tally.set(finds.label[at], tally.get(finds.label[at]) + 1);
      if (!this.hidden.has(finds.label[at])) inView.push(at);
    }
    const drawn = Object.keys(coverage).reduce((sum, side) => sum + this.drawSide(side, inView), 0);
    const mapped = [...this.plots.values()].some(({ plot }) => !plot.hidden);
    this.tools.hidden = this.legend.hidden = !mapped;
    this.drawLegend(tally);
    const hint = this.controls ? "Drag over the map to zoom in. " : "";
    const rest = drawn < inView.length ? `${number(drawn)} of ${count(inView.length, "find")} are drawn; the others lie under them, or have no place.` : "";
    put(this.note, mapped && hint + rest);
    this.onView(inView);
  }

  drawLegend(tally) {
    const key = (colour, sign) => html("i", { style: `color: ${colour}`, "aria-hidden": true }, sign);
    const kinds = [...tally].map(([label, total]) => {
      const onchange = () => {
        if (!this.hidden.delete(label)) this.hidden.add(label);
        this.draw();
        [...this.legend.querySelectorAll("input")].find((box) => box.value === label).focus();
      };
      const box = this.controls && html("input", { type: "checkbox", value: label, checked: !this.hidden.has(label), onchange });
      return html("label", {}, box, key(this.colours.get(label), label === "false alarm" ? "✕" : "●"), `${label} (${number(total)})`);
    });
    const signs = [[TEXT, "◆", "repeats"], [TEXT, "○", "harmless"], [GAP, "■", "not inspected"]];
    put(this.legend, kinds, signs.map(([colour, sign, name]) => html("span", {}, key(colour, sign), name)));
  }

  addSide(side) {
    const parts = { title: html("h3"), plot: html("div", { class: "plot" }), missing: quiet() };
    this.sides.append(...Object.values(parts));
    this.plots.set(side, parts);
    return parts;
  }

  /** Returns how many finds it has drawn. */
  drawSide(side, inView) {
    const { coil, picked } = this;
    const { finds } = coil;
    const { title, plot, missing } = this.plots.get(side) ?? this.addSide(side);
    const [strip, tracks, gaps] = [coil.strip, coil.tracks, coil.gaps].map((all) => all.filter((one) => (one.side ?? "") === side));
    const lanes = (strip.length ? strip : [...tracks, ...gaps]).filter((one) => one.from_mm != null && one.to_mm != null);
    put(title, `${sideName(side)}: `, html("span", { class: coil.coverage[side] === 1 ? "" : "undecided" }, `coverage ${percent(coil.coverage[side])}`));
    const lacking = [!this.length && "a position_m", !lanes.length && "an offset_mm, or their recipe its millimetres a pixel"].filter(Boolean);
    put(missing, lacking.length > 0 && (tracks.length ? `There is no map, since its frames lack ${lacking.join(", and ")}.` : "None of its cameras has sent a frame."));
    if ((plot.hidden = lacking.length > 0)) return 0;

    const [low, high] = [extreme(Math.min, lanes.map((one) => one.from_mm), Infinity), extreme(Math.max, lanes.map((one) => one.to_mm), -Infinity)];
    const x = this.range ?? [-0.005 * this.length, 1.005 * this.length];
    const y = this.across.get(side) ?? [low - 0.04 * (high - low), high + 0.04 * (high - low)];
    const cell = [(CELL_PX * (x[1] - x[0])) / Math.max(plot.clientWidth - MARGIN.l, 200), (CELL_PX * (y[1] - y[0])) / (HEIGHT_PX - MARGIN.b)];
    // A long defect has its mark in the middle of what is in view of it.
    const along = (at) => (Math.max(finds.position_m[at], x[0]) + Math.min(finds.position_m[at] + finds.length_mm[at] / 1000, x[1])) / 2;
    const across = (at) => finds.offset_mm[at] + finds.width_mm[at] / 2;
    const weight = (at) => (at === picked ? Infinity : finds.group[at] === "defects" ? finds.area_px[at] : 0);
    const worst = new Map();
    for (const at of inView) {
      if ((finds.side[at] ?? "") !== side || finds.position_m[at] == null || finds.offset_mm[at] == null) continue;
      const place = 1e4 * Math.floor((along(at) - x[0]) / cell[0]) + Math.floor((across(at) - y[0]) / cell[1]);
      if (!worst.has(place) || weight(at) > weight(worst.get(place))) worst.set(place, at);
    }
    const rows = [...worst.values()];
    const extent = (at) => [finds.position_m[at], finds.position_m[at] + finds.length_mm[at] / 1000, finds.offset_mm[at], finds.offset_mm[at] + finds.width_mm[at]];
    const large = rows.filter((at) => finds.length_mm[at] / 1000 > cell[0] || finds.width_mm[at] > cell[1]);
    const unseen = gaps.filter((gap) => gap.to_m > x[0] && gap.from_m < x[1]).map((gap) => [gap.from_m, gap.to_m, gap.from_mm ?? low, gap.to_mm ?? high]);
    const distinct = new Map(unseen.map((box) => [box.map((value, at) => Math.round((CELL_PX * value) / cell[at >> 1])).join(), box]));
    const symbol = (at) => ({ dismissed: "x", harmless: "circle-open" })[finds.group[at]] ?? (finds.period_m[at] ? "diamond" : "circle");
    const ring = rows.filter((at) => at === picked);
    const marks = (some, marker, more) => ({ x: some.map(along), y: some.map(across), mode: "markers", marker, ...more });
    const traces = [
      boxes([[0, this.length, low, high]], { fill: "toself", fillcolor: STEEL, line: { width: 0 } }),
      boxes([...distinct.values()], { fill: "toself", fillcolor: `${GAP}aa`, line: { color: GAP, width: 1.5 } }),
      boxes(large.map(extent), { line: { color: TEXT, width: 1, dash: "dot" } }),
      marks(rows, { size: 9, color: rows.map((at) => this.colours.get(finds.label[at])), symbol: rows.map(symbol) }, { customdata: rows, hovertemplate: "%{x:.3f} m, %{y:.0f} mm<extra></extra>" }),
      marks(ring, { size: 22, color: UNNAMED, symbol: "circle-open", line: { width: 2 } }, { hoverinfo: "skip" }),
    ];
    const axis = (range, text) => ({ range: [...range], title: { text, standoff: 4 }, showgrid: false, zeroline: false, ticks: "outside", fixedrange: !this.controls, exponentformat: "none" });
    const layout = { height: HEIGHT_PX, margin: MARGIN, showlegend: false, font: { color: TEXT, size: 12 }, paper_bgcolor: "#0000", plot_bgcolor: "#0000" };
    const isNew = !plot.on;
    window.Plotly.react(plot, traces, { ...layout, xaxis: axis(x, "m along"), yaxis: axis(y, "mm across") }, { displayModeBar: false, responsive: true, doubleClick: false, showTips: false });
    if (isNew) this.listen(plot, side);
    return rows.length;
  }

  listen(plot, side) {
    plot.on("plotly_click", ({ points }) => this.onPick(points[0].customdata));
    plot.on("plotly_doubleclick", () => this.zoom(null));
    plot.on("plotly_relayout", (change) => {
      const [x, y] = ["xaxis", "yaxis"].map((axis) => `${axis}.range[0]` in change && [0, 1].map((end) => change[`${axis}.range[${end}]`]));
      if (x || y) this.zoom(x || this.range, side, y || this.across.get(side));
    });
  }
}
