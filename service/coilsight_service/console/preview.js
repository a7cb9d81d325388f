// Tries frames from files. They count for nothing on the line.

import { button, choice, count, field, html, json, number, panel, put, query, quiet } from "./page.js";

const DEPTHS = [["", "as the file says"], ...["10", "12", "14", "16"].map((bits) => [bits, `${bits} bits`])];

function enlarge(picture) {
  const dialog = html("dialog", { onclose: () => dialog.remove() }, button("Close", () => dialog.close()), picture.cloneNode());
  document.body.appendChild(dialog).showModal();
}

async function inspect(file, settings, node) {
  try {
    const result = await json(`preview?${query(settings)}`, { body: file });
    const about = result.reason ?? `score ${number(result.score, 2)}, ${count(result.defect_count, "defect")}`;
    const pictures = Object.entries({ Outlines: result.overlay, "Heat map": result.heat_map }).filter(([, jpeg]) => jpeg);
    const enlargeable = ([alt, jpeg]) => {
      const picture = html("img", { alt, src: `data:image/jpeg;base64,${jpeg}` });
      return button(picture, () => enlarge(picture), { title: "Show at full size" });
    };
    put(node, html("p", {}, html("b", { class: result.verdict }, result.verdict), ` ${file.name}: ${about}`), html("div", { class: "pair" }, pictures.map(enlargeable)));
  } catch (error) {
    put(node, html("p", { class: "undecided" }, `${file.name} was not inspected: ${error.message}`));
  }
}

export async function previewPage(root, _, signal) {
  const { recipes } = await json("recipes");
  const [recipe, depth, results] = [choice("recipe", recipes.map(({ name }) => [name, name])), choice("bit_depth", DEPTHS), html("div", { id: "preview" })];
  let queue = Promise.resolve();
  const add = (files) => {
    const settings = { recipe: recipe.value, bit_depth: depth.value };
    const nodes = [...files].map((file) => {
      const node = panel(null, quiet(`Inspecting ${file.name}…`));
      queue = queue.then(() => inspect(file, settings, node));
      return node;
    });
    results.prepend(...nodes);
  };
  const chooser = html("input", { type: "file", multiple: true, id: "file", onchange: () => (add(chooser.files), (chooser.value = "")) });
  addEventListener("drop", (event) => add(event.dataTransfer.files), { signal });
  const controls = html("div", { class: "row" }, field("Recipe", recipe), field("Bit depth", depth), field("Drop images anywhere, or choose some", chooser));
  root.append(panel("Try a frame", controls, quiet("These frames are not counted or recorded, and the PLC hears nothing of them.")), results);
}
