// What every part of the console uses. Text only ever enters the page as text nodes.

export const $ = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const number = (value, digits = 0, unit = "") =>
  value == null ? "–" : value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits }) + unit;

export async function api(path, options = {}) {
  const key = sessionStorage.getItem("key");
  const response = await fetch(`v1/${path}`, { ...options, headers: key ? { Authorization: `Bearer ${key}` } : {} });
  if (response.ok) return response;
  throw Object.assign(new Error((await response.json()).detail), { status: response.status });
}

export const json = async (path, options) => (await api(path, options)).json();

// An image tag cannot send the key, so the crop is fetched.
export function cropImage(crop) {
  const image = html("img", { alt: "No crop was kept", onload: () => URL.revokeObjectURL(image.src) });
  if (crop) {
    api(`crops/${crop}`)
      .then(async (response) => Object.assign(image, { alt: "The defect", src: URL.createObjectURL(await response.blob()) }))
      .catch(() => {});
  }
  return image;
}
