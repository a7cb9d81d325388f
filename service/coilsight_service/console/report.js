// A run's report, made ready for the map and the list.

import { coilPath, json, query } from "./page.js";

const GROUPS = ["defects", "harmless", "dismissed"];

/** `finds` has a column for each field of a defect, over all groups, since there may be 200,000 rows. */
export async function loadCoil(id, run) {
  const coil = await json(`${coilPath(id)}?${query({ run, format: "columns" })}`);
  const finds = Object.fromEntries(Object.keys(coil.defects).map((name) => [name, [].concat(...GROUPS.map((group) => coil[group][name]))]));
  finds.group = [].concat(...GROUPS.map((group) => Array(coil[group].id.length).fill(group)));
  finds.label = finds.kind.map((kind, at) => (finds.group[at] === "dismissed" ? "false alarm" : (kind ?? "not named")));
  const row = (at) => Object.fromEntries(Object.entries(finds).map(([name, column]) => [name, column[at]]));
  return { ...coil, finds, row, defectCount: coil.defects.id.length };
}

/** Changes whenever a run's report may have. */
export const stampOf = (run) => JSON.stringify([run.number, run.updated_at, run.decision]);
export const sideName = (side) => (side ? `Side ${side}` : "The strip");
