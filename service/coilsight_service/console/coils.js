// Finds coils. The search is in the address, so that it can be kept as a link.

import { address, badge, choice, coilLink, field, html, json, moment, number, panel, query, quiet, table } from "./page.js";

const PAGE_ROWS = 50;
const DECISIONS = [["", "any"], ...["release", "downgrade", "hold"].map((name) => [name, name]), ["none", "not graded"]];

/** When a day begins where the browser is, or the one after it. */
function midnight(day, daysLater) {
  if (!day) return null;
  const date = new Date(`${day}T00:00`);
  return date.setDate(date.getDate() + daysLater) / 1000;
}

export const pager = (page, values, shown, size) => {
  const offset = Number(values.offset ?? 0);
  const link = (label, to) => html("a", { href: address(page, { ...values, offset: to || null }) }, label);
  return html("p", { class: "row" }, offset > 0 && link("Newer", Math.max(0, offset - size)), shown > size && link("Older", offset + size));
};

export async function coilsPage(root, values) {
  const { search, recipe, decision, offset, from, to } = values;
  const wanted = query({ search, recipe, decision, offset, since: midnight(from, 0), until: midnight(to, 1), all_runs: true, limit: PAGE_ROWS + 1 });
  const [{ coils }, { recipes }] = await Promise.all([json(`coils?${wanted}`), json("recipes")]);
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = address("coils", Object.fromEntries([...new FormData(event.target)].map(([name, value]) => [name, value.trim()])));
  };
  const form = html(
    "form",
    { class: "row", onsubmit },
    field("Coil id, or a part of it", html("input", { name: "search", type: "search", value: search })),
    field("From", html("input", { name: "from", type: "date", value: from })),
    field("To", html("input", { name: "to", type: "date", value: to })),
    field("Recipe", html("input", { name: "recipe", list: "recipes", value: recipe, size: 12 })),
    html("datalist", { id: "recipes" }, recipes.map((one) => html("option", { value: one.name }))),
    field("Disposition", choice("decision", DECISIONS, decision)),
    html("button", {}, "Search"),
  );
  const rows = coils.slice(0, PAGE_ROWS).map((run) => [
    coilLink(run, run.coil_id),
    badge(run.decision, run.ended_at ? "not graded" : "not ended"),
    run.run,
    moment(run.started_at ?? run.first_frame_at ?? run.updated_at),
    number(run.length_m, 1),
    number(run.width_mm),
    run.grade,
    number(run.frames),
  ]);
  const header = ["Coil", "Disposition", "Run", "Began", "Length, m", "Width, mm", "Ordered", "Frames"];
  root.append(panel(null, form), panel(null, rows.length ? table(header, rows) : quiet("No coil was found."), pager("coils", values, coils.length, PAGE_ROWS)));
}
