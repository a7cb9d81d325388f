// Follows the server, on every page. What is stale must never look live.

import { $, html, json, number, put } from "./page.js";

const POLL_MS = 700;
const STALE_MS = 2500;

export const feed = new EventTarget(); // sends "status", with `feed.status`
let answeredAt = null;

export function showState(text, tone, alerts = []) {
  Object.assign($("state"), { className: `badge ${tone}` });
  put($("state"), text);
  put($("alerts"), alerts.map((alert) => html("p", {}, alert)));
}

export function stateOf(status) {
  const ages = status.latest.map((camera) => camera.age_s).filter((age) => age != null);
  if (!status.ready) return ["Not ready", "defect"];
  if (status.alerts.length) return ["Needs attention", "defect"];
  if (status.latest.some((camera) => !camera.silent)) return ["Inspecting", "ok"];
  return [ages.length ? `No frames for ${number(Math.min(...ages))} s` : "No frames yet", "undecided"];
}

function showStale() {
  document.body.classList.add("stale");
  const since = answeredAt ? ` since ${answeredAt.toLocaleTimeString("sv")}` : "";
  showState("No answer", "defect", [`The server has not answered${since}. Strip may be passing uninspected, and all that is shown below is old.`]);
  feed.dispatchEvent(new Event("stale"));
}

/** Returns when the key is no longer accepted. */
export async function follow() {
  for (;;) {
    try {
      feed.status = await json("status", { timeout: STALE_MS });
      answeredAt = new Date();
      document.body.classList.remove("stale");
      showState(...stateOf(feed.status), feed.status.alerts);
      feed.dispatchEvent(new Event("status"));
    } catch (error) {
      if (error.status === 401) return;
      showStale();
    }
    await new Promise((wake) => setTimeout(wake, POLL_MS));
  }
}

// A browser lets a hidden tab sleep.
document.addEventListener("visibilitychange", () => answeredAt && Date.now() - answeredAt > POLL_MS + STALE_MS && showStale());
