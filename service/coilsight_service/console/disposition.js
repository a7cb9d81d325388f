// A run's disposition: its reasons, the earlier ones, and the form to overrule it.

import { attempt, badge, button, choice, coilPath, count, field, html, json, mayChange, moment, quiet, READ_ONLY } from "./page.js";

const LINKED = 12; // of a reason's defects

const byWhom = (one) => (one.overruled_by ? `by ${one.overruled_by}${one.key ? ` (key ${one.key})` : ""}` : "by the rules");

function reasons(disposition, { showDefect, showStretch }) {
  const items = disposition.reasons.map((reason, at) => {
    const { defects, from_m, to_m } = disposition.evidence[at];
    const links = defects.slice(0, LINKED).map((id) => button(`#${id}`, () => showDefect(id), { class: "link" }));
    return html("li", {}, reason, " ", links, to_m > from_m && button("Show the longest gap", () => showStretch(from_m, to_m), { class: "link" }));
  });
  return html("ul", { class: "reasons" }, items);
}

function overruleForm(coil, grades, onChange) {
  const ordered = Math.max(0, grades.indexOf(coil.grade));
  const options = [
    ["hold:", "hold"],
    ...grades.map((name, at) => (at > ordered ? [`downgrade:${name}`, `downgrade to ${name}`] : [`release:${name}`, `release as ${name}`])),
  ];
  const send = attempt("Overruling", async (values) => {
    const [, decision, grade] = values.get("decision").match(/(\w+):(.*)/s);
    const body = { decision, grade: grade || null, name: values.get("name"), reason: values.get("reason"), run: coil.run };
    await json(`${coilPath(coil.coil_id)}/overrule`, { body });
    await onChange();
  });
  const form = html(
    "form",
    { class: "row", onsubmit: (event) => (event.preventDefault(), send(new FormData(form))) },
    field("Decision", choice("decision", options)),
    field("Your name", html("input", { name: "name", required: true, maxlength: 256 })),
    field("Reason", html("input", { name: "reason", required: true, maxlength: 2000, size: 40 })),
    html("button", {}, "Overrule"),
  );
  return html("details", { id: "overrule" }, html("summary", {}, "Overrule"), mayChange() ? form : quiet(READ_ONLY));
}

export function dispositionOf(coil, actions) {
  const grades = (JSON.parse(coil.line)?.grades ?? []).map((grade) => grade.name);
  const now = coil.disposition;
  if (!now) {
    const why = !grades.length ? "The line file had no grades for this run." : coil.ended_at ? "It is being graded." : "A run is graded when it has ended.";
    return [html("div", { class: "row verdict" }, badge(null), why)];
  }
  const others = coil.dispositions.filter((one) => one.id !== now.id).reverse();
  const earlier = others.map((one) => [html("p", {}, badge(one.decision), ` ${one.grade ?? ""} ${byWhom(one)}, ${moment(one.decided_at)}`), reasons(one, actions)]);
  return [
    html("div", { class: "row verdict" }, badge(now.decision), now.grade && html("b", {}, `Grade ${now.grade}`), `Ordered: ${coil.grade ?? grades[0]}. Decided ${byWhom(now)}, ${moment(now.decided_at)}.`),
    reasons(now, actions),
    others.length > 0 && html("details", {}, html("summary", {}, `${count(others.length, "other decision")} on record`), earlier),
    overruleForm(coil, grades, actions.reload),
  ];
}
