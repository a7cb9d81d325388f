// The drop zone.

import { $, html, json, number } from "./page.js";

let latest = 0;

async function inspect(file) {
  if (!file) return;
  const turn = ++latest;
  const show = (...nodes) => turn === latest && $("preview").replaceChildren(...nodes);
  show(html("p", { class: "quiet" }, `Inspecting ${file.name}…`));
  try {
    const query = new URLSearchParams({ recipe: $("recipe").value, bit_depth: $("bit-depth").value });
    const result = await json(`preview?${query}`, { method: "POST", body: file });
    const about = result.reason ?? `score ${number(result.score, 2)}, ${result.defect_count} found`;
    const pictures = Object.entries({ Mask: result.overlay, "Heat map": result.heat_map }).filter(([, jpeg]) => jpeg);
    show(
      html("p", {}, html("b", { class: result.verdict }, result.verdict), ` ${file.name}: ${about}`),
      ...pictures.map(([alt, jpeg]) => html("img", { alt, src: `data:image/jpeg;base64,${jpeg}` })),
    );
  } catch (error) {
    show(html("p", { class: "undecided" }, `${file.name} was not inspected: ${error.message}`));
  }
}

$("file").onchange = ({ target }) => {
  inspect(target.files[0]);
  target.value = "";
};
for (const name of ["dragover", "dragleave", "drop"]) {
  $("drop").addEventListener(name, (event) => {
    event.preventDefault();
    $("drop").classList.toggle("over", name === "dragover");
    if (name === "drop") inspect(event.dataTransfer.files[0]);
  });
}
