// The line, for the operator: readable from across a room.

import { CoilMap } from "./map.js";
import { badge, coilLink, count, defectAddress, html, json, number, panel, put, query, quiet, repeat, svg } from "./page.js";
import { defectCard, kindOf, sizeOf } from "./picture.js";
import { loadCoil, stampOf } from "./report.js";
import { feed, stateOf } from "./status.js";

const COIL_MS = 1500;
const RATE_POLLS = 6;

class CameraTile {
  constructor(name) {
    Object.assign(this, { name, picture: html("div", { class: "frame" }), text: html("div") });
    this.node = html("div", {}, this.picture, this.text);
  }

  show(camera, health) {
    const silence = camera.at ? `silent for ${number(camera.age_s)} s` : "no frames yet";
    const tone = !camera.silent ? camera.verdict : camera.needed || !camera.name ? "silent" : "quiet";
    const change = (measure) => health?.[measure] && `${measure} ${number((100 * health[measure][0]) / health[measure][1], 0, "%")}`;
    const measures = [change("brightness"), change("sharpness"), health?.repeats > 0 && count(health.repeats, "frozen frame")];
    this.node.className = `camera is-${tone}`;
    put(
      this.text,
      html("div", { class: "row" }, html("h2", {}, camera.name || "no name"), html("b", { class: `end ${tone}` }, { silent: silence, quiet: "not needed" }[tone] ?? tone)),
      camera.reason && html("p", { class: "undecided" }, camera.reason),
      quiet([camera.position_m != null && number(camera.position_m, 1, " m"), ...measures].filter(Boolean).join(" · ")),
    );
    if (!camera.picture_at) put(this.picture, quiet(camera.at ? "No picture on this server" : "No picture"));
    else if (camera.picture_at !== this.shownAt && !this.loading) this.load(camera.picture_at);
  }

  async load(at) {
    this.loading = true;
    try {
      const { image, width, height, defects } = await json(`picture?${query({ camera: this.name })}`, { timeout: 5000 });
      const pad = Math.max(width, height) / 80;
      const boxes = defects.map((one) => svg("rect", { class: "outline", x: one.x - pad, y: one.y - pad, width: one.width + 2 * pad, height: one.height + 2 * pad }));
      this.picture.replaceChildren(svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "The latest frame" }, svg("image", { href: `data:image/jpeg;base64,${image}`, width, height }), boxes));
      this.shownAt = at;
    } catch {
      put(this.picture, quiet("The picture did not load"));
    }
    this.loading = false;
  }
}

function followStatus({ headline, cameras, counts }, signal) {
  const tiles = new Map();
  let history = [];
  const show = () => {
    const { status } = feed;
    const [text, tone] = stateOf(status);
    put(headline, html("span", { class: tone }, text));
    for (const [name, tile] of tiles) if (!status.latest.some((camera) => camera.name === name)) tiles.delete(name) && tile.node.remove();
    for (const camera of status.latest) {
      if (!tiles.has(camera.name)) cameras.append(tiles.set(camera.name, new CameraTile(camera.name)).get(camera.name).node);
      const watched = camera.name || "unnamed";
      tiles.get(camera.name).show(camera, status.cameras.find((one) => one.camera === watched || one.camera.endsWith(`/${watched}`)));
    }
    const frames = status.ok + status.defect + status.undecided;
    history = [...history.filter((one) => one.frames <= frames).slice(-RATE_POLLS), { frames, at: performance.now() }];
    const rate = (1000 * (frames - history[0].frames)) / (history.at(-1).at - history[0].at || 1);
    const tile = (name, value, own) => html("div", {}, html("b", { class: value !== "0" && own }, value), name);
    const totals = [["ok", "ok"], ["defect", "defect"], ["undecided", "undecided"], ["refused", "undecided"]].map(([name, own]) => tile(name, number(status[name]), own));
    put(counts, tile("frames a second", number(rate, 1)), totals, status.servers > 1 && quiet(`Counted by one of ${status.servers} servers.`));
  };
  feed.addEventListener("status", show, { signal });
  feed.addEventListener("stale", () => put(headline, html("span", { class: "defect" }, "No answer from the server")), { signal });
  if (feed.status && !document.body.classList.contains("stale")) show();
}

export function linePage(root, _, signal) {
  const parts = { headline: html("h1", { id: "headline" }), counts: html("div", { class: "counts" }), cameras: html("div", { class: "cameras" }) };
  const [title, before, failure, latest] = [html("div", { class: "row running" }), html("div", { class: "row" }), html("p", { class: "defect" }), html("div", { class: "cards" })];
  const map = new CoilMap({ controls: false, onPick: (at) => (location.hash = defectAddress(map.coil.finds.id[at])) });
  const coilPanel = panel(null, title, failure, map.node, before);
  root.append(html("div", { class: "row top" }, parts.headline, parts.counts), parts.cameras, coilPanel, panel("Latest defects", latest));
  signal.addEventListener("abort", () => map.close());
  followStatus(parts, signal);

  let shown;
  repeat(signal, COIL_MS, async () => {
    try {
      const { coils } = await json("coils?limit=6&all_runs=true");
      // A late frame for an earlier coil does not take the page away from the one under the cameras.
      const [run, ...earlier] = coils.toSorted((a, b) => b.number - a.number);
      put(before, earlier.length > 0 && "Before:", earlier.map((one) => html("span", {}, coilLink(one, one.coil_id), " ", badge(one.decision))));
      if (!run) put(title, quiet("No coil yet. Start one, or send frames with a coil_id."));
      else if (stampOf(run) !== shown) {
        const [coil, defects] = await Promise.all([loadCoil(run.coil_id, run.run), json("defects?limit=8")]);
        if (signal.aborted) return;
        await map.show(coil);
        const about = `${number(map.length, 1, " m")} · ${count(coil.defectCount, "defect")} · ${count(coil.gaps.length, "gap")}`;
        put(title, html("h2", {}, coilLink(coil, coil.coil_id)), badge(coil.decision, coil.ended_at ? "ended" : "under way"), about);
        const ids = JSON.stringify(defects);
        const cards = () => defects.map((one) => defectCard(one, kindOf(one), `${number(one.position_m, 3, " m")} · ${sizeOf(one)}`, one.coil_id));
        if (latest.shown !== ids) put(Object.assign(latest, { shown: ids }), defects.length ? cards() : quiet("None has been recorded."));
        shown = stampOf(run);
      }
      put(failure);
    } catch (error) {
      put(failure, `The coil cannot be read, so its map is out of date: ${error.message}`);
    }
    coilPanel.classList.toggle("old", failure.textContent !== "");
  });
}
