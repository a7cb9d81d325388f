// A defect's own pixels, with its outline drawn over them here.

import { defectAddress, html, json, number, svg } from "./page.js";

const KEPT = 300;
const crops = new Map();

function fetchCrop(name) {
  if (crops.size > KEPT) crops.delete(crops.keys().next().value);
  if (!crops.has(name)) crops.set(name, json(`crops/${name}?format=json`));
  crops.get(name).catch(() => crops.delete(name));
  return crops.get(name);
}

export function cropPicture(name) {
  const holder = html("span", { class: "crop" }, name ? "" : "No picture was kept");
  const draw = ({ image, x = 0, y = 0, width = 128, height = 128, outline = [] }) =>
    holder.replaceChildren(
      svg(
        "svg",
        { viewBox: `${x} ${y} ${width} ${height}`, role: "img", "aria-label": "The defect" },
        svg("image", { href: image, x, y, width, height }),
        outline.map((points) => svg("polygon", { class: "outline", points: points.flat().map((at) => at + 0.5).join(" ") })),
      ),
    );
  const explain = (error) => holder.replaceChildren(error.status === 404 ? "Its picture is no longer kept" : "Its picture did not load");
  if (name) fetchCrop(name).then(draw, explain);
  return holder;
}

export const sizeOf = (defect) =>
  defect.length_mm == null ? number(defect.area_px, 0, " px") : `${number(defect.length_mm, 1)} × ${number(defect.width_mm, 1, " mm")}`;

export function kindOf(defect) {
  if (defect.review) return `${defect.review}, reviewed`;
  if (!defect.kind || defect.kind === "unknown") return defect.kind ?? "not named";
  return `${defect.kind}, ${number(100 * defect.kind_confidence, 0, "%")}`;
}

export const defectCard = (defect, ...lines) =>
  html("a", { class: "card", href: defectAddress(defect.id) }, cropPicture(defect.crop), lines.map((line) => html("span", {}, line)));
