// Which key changed what.

import { pager } from "./coils.js";
import { coilLink, json, moment, panel, query, quiet, table } from "./page.js";

const PAGE_ROWS = 100;

const inWords = (detail) =>
  Object.entries(detail)
    .filter(([, value]) => value != null)
    .map(([name, value]) => `${name}: ${typeof value === "object" ? inWords(value) : value}`)
    .join("; ");

export async function recordPage(root, values) {
  const changes = await json(`changes?${query({ offset: values.offset, limit: PAGE_ROWS + 1 })}`);
  const rows = changes.slice(0, PAGE_ROWS).map((one) => [moment(one.changed_at), one.key, one.action, one.coil_id && coilLink(one, one.coil_id), inWords(one.detail)]);
  const list = rows.length ? table(["When", "Key", "What", "Coil", "Details"], rows) : quiet("Nothing has been changed yet.");
  root.append(panel("Changes, the latest first", list, pager("record", values, changes.length, PAGE_ROWS)));
}
