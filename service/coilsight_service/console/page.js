// What every part of the console uses. Text only ever enters the page as text nodes.

export const $ = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replaces a node's content, unless that would change nothing: a refresh must not take the keyboard's focus away. */
export function put(node, ...children) {
  const next = html("div", {}, ...children);
  if (next.innerHTML !== node.innerHTML) node.replaceChildren(...next.childNodes);
}

export const quiet = (...children) => html("p", { class: "quiet" }, ...children);
export const panel = (title, ...children) => html("section", { class: "panel" }, title && html("h2", {}, title), ...children);
export const button = (label, onclick, attributes = {}) => html("button", { type: "button", onclick, ...attributes }, label);
export const field = (label, input) => html("label", {}, html("span", {}, label), input);
export const choice = (name, options, value) =>
  html("select", { name }, options.map(([own, label]) => html("option", { value: own, selected: own === value }, label)));
export const facts = (pairs) =>
  html("dl", {}, Object.entries(pairs).filter(([, value]) => value != null).map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));
export const table = (header, rows) =>
  html(
    "div",
    { class: "scroll" },
    html(
      "table",
      {},
      html("thead", {}, html("tr", {}, header.map((cell) => html("th", {}, cell)))),
      html("tbody", {}, rows.map((cells) => html("tr", {}, cells.map((cell) => html("td", {}, cell ?? "–"))))),
    ),
  );

export const number = (value, digits = 0, unit = "") =>
  value == null ? "–" : value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits }) + unit;
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
// Rounded down, so that 100% always means all.
export const percent = (share) => (share == null ? "unknown" : `${+(Math.floor(1000 * share + 1e-6) / 10).toFixed(1)}%`);
export const moment = (seconds) => (seconds ? new Date(1000 * seconds).toLocaleString("sv") : "–");
export const badge = (decision, otherwise = "not graded") => html("span", { class: `badge ${decision ?? "quiet"}` }, decision ?? otherwise);

export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value != null && value !== ""));
export const address = (page, values = {}) => `#/${page}?${query(values)}`;
export const coilLink = (run, ...children) => html("a", { href: address("coil", { id: run.coil_id, run: run.run }) }, ...children);
export const defectAddress = (id) => address("defect", { id });
export const coilPath = (id) => `coils/${encodeURIComponent(id)}`;

export const session = { may: [] };
export const mayChange = () => session.may.includes("change");
export const READ_ONLY = "This key may only view.";

const TIMEOUT_MS = 120_000;

export async function api(path, { body, timeout = TIMEOUT_MS, method = body ? "POST" : "GET" } = {}) {
  const key = sessionStorage.getItem("key");
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  if (body && !(body instanceof Blob)) [body, headers["Content-Type"]] = [JSON.stringify(body), "application/json"];
  const response = await fetch(`v1/${path}`, { method, body, headers, signal: AbortSignal.timeout(timeout) }).catch(() => {
    throw new Error("the server does not answer");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: `the server answered ${response.status}` }));
  throw Object.assign(new Error(detail), { status: response.status });
}

export const json = async (path, options) => (await api(path, options)).json();

/** Wraps what a person has asked for, so that its failure is shown. */
export const attempt =
  (what, work) =>
  async (...values) => {
    try {
      await work(...values);
    } catch (error) {
      $("toast").replaceChildren(`${what} failed: ${error.message}`, button("Close", () => ($("toast").hidden = true)));
      $("toast").hidden = false;
    }
  };

/** Until `signal` ends. Work that takes long is repeated less often, so that a page never loads the server much. */
export async function repeat(signal, pauseMs, work) {
  while (!signal.aborted) {
    const began = performance.now();
    await work();
    await new Promise((wake) => setTimeout(wake, Math.max(pauseMs, Math.min(4 * (performance.now() - began), 20 * pauseMs))));
  }
}
