// The finds that are in view on the map, sorted and a page at a time.

import { button, count, defectAddress, html, number, table } from "./page.js";
import { kindOf, sizeOf } from "./picture.js";

const PAGE_ROWS = 25;
// The title, the column that it sorts by, and how a find shows.
const COLUMNS = [
  ["Kind", "label", (one) => kindOf(one) + (one.group === "harmless" ? " (harmless)" : "")],
  ["Side", "side", (one) => one.side],
  ["Along, m", "position_m", (one) => number(one.position_m, 3)],
  ["Across, mm", "offset_mm", (one) => number(one.offset_mm, 0)],
  ["Size", "length_mm", sizeOf],
  ["Area, mm²", "area_px", (one) => number(one.area_mm2, 1)],
  ["Score", "score", (one) => number(one.score, 2)],
];

export class FindList {
  constructor(onPick) {
    Object.assign(this, { onPick, node: html("div", { class: "finds" }), column: "area_px", way: -1, page: 0 });
  }

  show(coil, rows) {
    if (rows.length !== this.rows?.length) this.page = 0;
    if (coil !== this.coil) this.order = null;
    Object.assign(this, { coil, rows });
    this.draw();
  }

  /** The whole coil is sorted once, and each view is then picked from that. */
  sorted() {
    const values = this.coil.finds[this.column];
    const before = (a, b) => (values[a] == null) - (values[b] == null) || this.way * (values[a] < values[b] ? -1 : +(values[a] > values[b]));
    this.order ??= Uint32Array.from(values.keys()).sort(before);
    const wanted = new Uint8Array(values.length);
    for (const at of this.rows) wanted[at] = 1;
    return this.order.filter((at) => wanted[at]);
  }

  draw() {
    const focused = this.node.contains(document.activeElement) && document.activeElement.dataset.name;
    const control = (name, label, change) => button(label, () => this.draw(Object.assign(this, change)), { "data-name": name });
    const titles = [["Id", "id"], ...COLUMNS].map(([title, column]) => {
      const current = column === this.column;
      return control(column, title + (current ? (this.way > 0 ? " ▲" : " ▼") : ""), { column, way: current ? -this.way : 1, order: null, page: 0 });
    });
    const [first, last] = [this.page * PAGE_ROWS, Math.max(0, Math.ceil(this.rows.length / PAGE_ROWS) - 1)];
    const rows = [...this.sorted().slice(first, first + PAGE_ROWS)].map((at) => {
      const find = this.coil.row(at);
      const onclick = (event) => event.ctrlKey || event.metaKey || (event.preventDefault(), this.onPick(at));
      return [html("a", { href: defectAddress(find.id), onclick, "data-name": `#${find.id}` }, `#${find.id}`), ...COLUMNS.map(([, , shown]) => shown(find))];
    });
    const pages = last > 0 && [
      control("previous", "Previous", { page: Math.max(0, this.page - 1) }),
      control("next", "Next", { page: Math.min(last, this.page + 1) }),
      `Page ${number(this.page + 1)} of ${number(last + 1)}`,
    ];
    this.node.replaceChildren(html("div", { class: "row" }, html("h2", {}, `${count(this.rows.length, "find")} in view`), pages), table(titles, rows));
    [...this.node.querySelectorAll("[data-name]")].find((node) => node.dataset.name === focused)?.focus({ preventScroll: true });
  }
}
