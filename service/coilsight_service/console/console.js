// Asks for the key, and shows the page that the address names.

import { coilPage, defectPage } from "./coil.js";
import { coilsPage } from "./coils.js";
import { linePage } from "./line.js";
import { $, html, json, session } from "./page.js";
import { previewPage } from "./preview.js";
import { recipesPage } from "./recipes.js";
import { recordPage } from "./record.js";
import { reviewPage } from "./review.js";
import { follow, showState } from "./status.js";

const PAGES = {
  line: linePage,
  coils: coilsPage,
  coil: coilPage,
  defect: defectPage,
  review: reviewPage,
  recipes: recipesPage,
  record: recordPage,
  try: previewPage,
};
const RETRY_MS = 2000;
let leaving = new AbortController();

/** A page fills `root`, and stops its work when `signal` ends. */
async function showPage() {
  leaving.abort();
  leaving = new AbortController();
  const [, wanted, values] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  const name = Object.hasOwn(PAGES, wanted) ? wanted : "line";
  const root = html("div", { class: `page-${name}` });
  $("page").replaceChildren(root);
  $("toast").hidden = true;
  $("page").focus({ preventScroll: true });
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash.startsWith(`#/${name}`) ? "page" : null;
  try {
    await PAGES[name](root, Object.fromEntries(new URLSearchParams(values)), leaving.signal);
  } catch (error) {
    root.replaceChildren(html("p", { class: "panel defect", role: "alert" }, `This page cannot be shown: ${error.message}`));
  }
}

function askForKey(message) {
  sessionStorage.removeItem("key");
  showState("Needs a key", "undecided");
  $("key-message").textContent = message;
  $("key-form").hidden = false;
  $("key").focus();
  return new Promise((given) => {
    $("key-form").onsubmit = (event) => {
      event.preventDefault();
      const key = $("key").value.trim();
      if (/^[!-~]+$/.test(key)) given(sessionStorage.setItem("key", key));
      else $("key-message").textContent = "A key has only plain letters, digits and signs. Was it copied with a curly quote or a space?";
    };
  });
}

async function unlock() {
  for (;;) {
    try {
      Object.assign(session, await json("key", { timeout: RETRY_MS }));
      if (session.may.includes("view")) return;
      await askForKey("That key may only send frames.");
    } catch (error) {
      if (error.status === 401) await askForKey(sessionStorage.getItem("key") ? "That key is wrong." : "");
      else {
        showState("No answer", "defect", [`The console cannot start: ${error.message}.`]);
        await new Promise((wake) => setTimeout(wake, RETRY_MS));
      }
    }
  }
}

// A file that is dropped anywhere must not make the browser leave the console.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
$("leave").onclick = () => {
  sessionStorage.removeItem("key");
  location.reload();
};
await unlock();
$("key-form").hidden = true;
Object.assign($("leave"), { hidden: !session.name, textContent: `Sign out ${session.name}` });
addEventListener("hashchange", showPage);
showPage();
await follow();
location.reload();
