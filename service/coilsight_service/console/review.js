// The gallery, in which people say what each defect is, by keyboard.

import { attempt, button, count, defectAddress, facts, field, html, json, mayChange, number, panel, put, query, quiet, READ_ONLY } from "./page.js";
import { cropPicture, kindOf, sizeOf } from "./picture.js";

const NUMBERED = 9; // kinds that have a key. The others have only their button

class Gallery {
  constructor(coilId) {
    Object.assign(this, { coilId, cards: [], at: 0, kinds: [], done: [], loading: true, saving: Promise.resolve() });
    [this.grid, this.current, this.keys] = [html("div", { class: "cards" }), html("div"), html("div", { class: "row keys" })];
    this.progress = html("p", { class: "quiet", role: "status" });
    this.newKind = html("input", { maxlength: 64, size: 16, required: true, id: "new-kind" });
  }

  async load() {
    await this.saving;
    const [{ waiting, kinds }, { recipes }] = await Promise.all([json(`reviews?${query({ coil_id: this.coilId })}`), json("recipes")]);
    // A kind keeps its key for as long as the page is open.
    const known = [...recipes.flatMap((one) => one.kinds), ...Object.keys(kinds)].filter((kind) => kind !== "good").sort();
    this.kinds = [...new Set([...this.kinds, ...known])];
    this.loading = false;
    // An undo may have brought a card back meanwhile, and its labelling will load the rest.
    if (!this.cards.length) this.showCards(waiting.map((defect) => this.card(defect)), 0);
  }

  card(defect) {
    const card = { defect, label: null, text: html("span") };
    card.node = button([cropPicture(defect.crop), card.text], () => this.choose(this.cards.indexOf(card)), { class: "card", tabindex: -1 });
    return card;
  }

  showCards(cards, at) {
    this.cards = cards;
    this.grid.replaceChildren(...cards.map((card) => card.node));
    this.choose(at);
  }

  choose(at) {
    this.at = Math.max(0, Math.min(at, this.cards.length - 1));
    const { defect, node } = this.cards[this.at] ?? {};
    this.current.replaceChildren();
    put(
      this.current,
      defect && [
        cropPicture(defect.crop),
        facts({ Defect: html("a", { href: defectAddress(defect.id) }, `#${defect.id}`), "Found as": kindOf(defect), Coil: defect.coil_id, Side: defect.side, Along: number(defect.position_m, 3, " m"), Size: sizeOf(defect), Score: number(defect.score, 2) }),
      ],
    );
    // On a narrow screen the gallery lies below the current picture, which must stay in view.
    if (!matchMedia("(max-width: 900px)").matches) node?.scrollIntoView({ block: "nearest" });
    this.draw();
  }

  draw() {
    for (const [at, card] of this.cards.entries()) {
      card.node.ariaCurrent = at === this.at ? "true" : null;
      card.node.classList.toggle("labelled", Boolean(card.label));
      put(card.text, card.unsaved ? "saving…" : card.label ? `✓ ${card.label}` : kindOf(card.defect));
    }
    const key = (sign, name, work) => button([sign && html("kbd", {}, sign), name], work, { disabled: !mayChange() });
    put(
      this.keys,
      key("G", "good: a false alarm", () => this.label("good")),
      this.kinds.map((kind, at) => key(at < NUMBERED && String(at + 1), kind, () => this.label(kind))),
      key("U", "undo", () => this.undo()),
    );
    const left = this.cards.filter((card) => !card.label).length;
    const none = this.loading ? "Looking for more…" : "No defect is waiting for a review.";
    put(this.progress, this.cards.length ? `${count(left, "defect")} to go in this batch, the unknown and the least certain first.` : none);
  }

  /** Reviews are sent in order behind the typing, and a card says so until its own is stored. */
  save(card, kind) {
    card.label = kind;
    card.unsaved = (card.unsaved ?? 0) + 1;
    const send = async () => {
      try {
        card.stored = (await json(`defects/${card.defect.id}/review`, { body: { kind } })).kind;
        if (card.stored && !["good", ...this.kinds].includes(card.stored)) this.kinds.push(card.stored);
      } finally {
        if (--card.unsaved === 0) card.label = card.stored;
        this.draw();
      }
    };
    this.saving = this.saving.then(attempt(`The review of #${card.defect.id}`, send));
  }

  label(kind) {
    const card = this.cards[this.at];
    if (!card || !mayChange()) return;
    this.done.push([card, card.label ?? null]);
    this.save(card, kind);
    const open = [...this.cards.keys()].filter((at) => !this.cards[at].label);
    if (open.length) return this.choose(open.find((at) => at > this.at) ?? open[0]);
    // No card is current until more have come, so that a further key changes nothing.
    this.loading = true;
    this.showCards([], 0);
    attempt("Loading more", () => this.load())();
  }

  undo() {
    if (!this.done.length) return;
    const [card, before] = this.done.pop();
    this.save(card, before);
    if (this.cards.includes(card)) this.choose(this.cards.indexOf(card));
    else this.showCards([card, ...this.cards], 0);
  }

  onKey(event) {
    const key = event.key.toLowerCase();
    if (event.target === this.newKind) return key === "escape" && this.newKind.blur();
    if (event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
    const across = getComputedStyle(this.grid).gridTemplateColumns.split(" ").length;
    const step = { arrowleft: -1, arrowright: 1, arrowup: -across, arrowdown: across }[key];
    const undo = () => this.undo();
    const kind = key === "g" ? "good" : /^[1-9]$/.test(key) && this.kinds[key - 1];
    const work = step ? () => this.choose(this.at + step) : kind ? () => this.label(kind) : { u: undo, z: undo, n: () => this.newKind.focus(), o: () => this.grid.closest(".split").classList.toggle("bare") }[key];
    if (!work) return;
    event.preventDefault();
    // A key that is held down must not label a whole batch unseen.
    if (step || !event.repeat) work();
  }
}

export async function reviewPage(root, { coil_id }, signal) {
  const gallery = new Gallery(coil_id);
  const onsubmit = (event) => {
    event.preventDefault();
    gallery.label(gallery.newKind.value.trim());
    event.target.reset();
    gallery.newKind.blur();
  };
  const naming = html("form", { class: "row", onsubmit }, field([html("kbd", {}, "N"), "a new kind"], gallery.newKind), html("button", { disabled: !mayChange() }, "Save"));
  const help = quiet("The arrow keys move, and ", html("kbd", {}, "O"), "hides the outlines. A review grades its coil again.");
  const aside = html("aside", { class: "panel" }, gallery.current, !mayChange() && html("p", { class: "undecided" }, READ_ONLY), gallery.keys, naming, help);
  root.append(html("div", { class: "split" }, panel(coil_id ? `Review: ${coil_id}` : "Review", gallery.progress, gallery.grid), aside));
  addEventListener("keydown", (event) => gallery.onKey(event), { signal });
  addEventListener("beforeunload", (event) => gallery.done.some(([card]) => card.unsaved) && event.preventDefault(), { signal });
  await gallery.load();
}
