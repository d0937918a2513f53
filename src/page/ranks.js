// The grid of a job's members: a tile for each in a small job, and a cell for each in a large one.
import { h } from "./dom.js";
import { QUIET_NS, capitalized, dotted, duration, outcome, whole } from "./format.js";
import { kindName } from "./groups.js";
import { state, update } from "./state.js";
import { mark, paged, toneOf } from "./widgets.js";

/** @import { Group, Member } from "./types.js" */

/**
 * One line of the roster. Its `look` is its part in the diagnosis, or else its state.
 * @typedef {{number: number, look: string, host?: string, member?: Member, group?: Group}} Place
 */

const MOST_TILES = 16;
const MOST_LARGE_CELLS = 512;
const MOST_ENLARGED = 16;
const NARROW = matchMedia("(width < 900px)");

/** A member is a node, unless it is known to be a single process. */
export function memberNoun() {
  const task = state.task.value;
  return task && (task.rank !== null || task.nproc_per_node === 1) ? "Rank" : "Node";
}

/** @param {Place} place */
const whereabouts = ({ host, member }) => dotted(host, member?.node !== host && member?.node);

/**
 * @param {Place} place
 * @param {number} now
 */
function condition({ member, group, look }, now) {
  if (!member) return "Not checked in";
  if (look === "missing") return "No command is waiting";
  const quiet = member.state === "present" && member.progress_ns ? now - member.progress_ns : 0;
  return dotted(
    group ? kindName(group.kind) : capitalized(member.state),
    member.state === "failed" && outcome(member),
    member.step !== null && `step ${whole(member.step)}`,
    !group && quiet > QUIET_NS && `quiet for ${duration(quiet)}`,
  );
}

/**
 * @param {Place[]} places
 * @param {number} now
 */
const tiles = (places, now) =>
  h(
    "ol.tiles",
    {},
    places.map((place) =>
      h(
        "li",
        { class: toneOf(place.look), title: place.member?.ip },
        mark(place.look),
        h("strong", {}, `${memberNoun()} ${place.number}`),
        h("span.name", {}, whereabouts(place)),
        ["cause", "slowest"].includes(place.look) && h("span.tag", {}, place.look),
        h("span.condition.quiet", {}, condition(place, now)),
      ),
    ),
  );

/**
 * @param {KeyboardEvent & {currentTarget: Element}} event
 * @param {number} from
 * @param {number} count
 * @param {number} blockSize
 */
function moveInGrid(event, from, count, blockSize) {
  const row =
    blockSize * getComputedStyle(event.currentTarget).gridTemplateColumns.split(" ").length;
  const moves = {
    ArrowLeft: -1,
    ArrowRight: 1,
    ArrowUp: -row,
    ArrowDown: row,
    Home: -from,
    End: count - 1 - from,
  };
  const to = from + Reflect.get(moves, event.key);
  if (Number.isNaN(to)) return;
  event.preventDefault();
  if (to >= 0 && to < count) update(state, { chosenMember: to });
}

/** @param {Event & {target: HTMLElement}} event */
function pointAtCell({ target }) {
  if (target.dataset.number) update(state, { chosenMember: Number(target.dataset.number) });
}

/** The cells are too small for a finger, and none shows its host. @param {Place[]} places */
function finder(places) {
  /** @param {{target: HTMLInputElement}} event */
  function find({ target }) {
    const text = target.value.trim().toLowerCase();
    const found = /^\d+$/.test(text)
      ? places[Number(text)]
      : places.find((place) => text && whereabouts(place).toLowerCase().includes(text));
    update(state, { chosenMember: found?.number ?? (text ? -1 : null) });
  }
  const label = `${memberNoun()}, host or machine`;
  return h("input", { type: "search", placeholder: label, "aria-label": label, oninput: find });
}

/**
 * @param {Place[]} places
 * @param {number} now
 */
function cells(places, now) {
  const isDense = places.length > MOST_LARGE_CELLS;
  const blockSize = isDense ? 32 : 16; // as in ranks.css
  const pageSize = NARROW.matches ? 1024 : 4096;
  const causes = places.filter(({ look }) => ["cause", "slowest"].includes(look));
  const chosen = places[state.chosenMember ?? -1] ?? causes[0] ?? places[0];
  const page = paged(places.length, pageSize, Math.floor(chosen.number / pageSize), (number) =>
    update(state, { chosenMember: number * pageSize }),
  );
  const noun = memberNoun();

  /** @param {Place} place */
  const cell = ({ number, look }) =>
    h("span", {
      class: `mark ${toneOf(look)}`,
      id: `member-${number}`,
      role: "option",
      "data-number": number,
      "aria-label": `${noun} ${number}, ${look}`,
      "aria-selected": String(number === chosen.number && state.chosenMember !== -1),
    });

  const blocks = [];
  for (let first = page.start; first < page.end; first += blockSize) {
    blocks.push(
      h(
        "div.block",
        { role: "presentation" },
        h("span.quiet", { "aria-hidden": "true" }, first),
        places.slice(first, first + blockSize).map(cell),
      ),
    );
  }
  return [
    h(
      "div.cells",
      {
        class: isDense && (causes.length > MOST_ENLARGED ? "dense" : "dense few"),
        role: "listbox",
        tabindex: 0,
        "aria-label": `${noun}s`,
        "aria-activedescendant": `member-${chosen.number}`,
        onkeydown: (event) => moveInGrid(event, chosen.number, places.length, blockSize),
        onclick: pointAtCell,
        onmousemove: pointAtCell,
      },
      blocks,
    ),
    h(
      "footer",
      {},
      h(
        "p",
        { id: "chosen-member" },
        state.chosenMember === -1
          ? `No ${noun.toLowerCase()} matches.`
          : [
              h("strong", {}, `${noun} ${chosen.number}`),
              " · ",
              dotted(whereabouts(chosen), chosen.member?.ip, condition(chosen, now)),
            ],
      ),
      finder(places),
      page.controls,
    ),
  ];
}

/**
 * @param {Place[]} places
 * @param {number} now
 */
export const placesView = (places, now) =>
  (places.length > MOST_TILES ? cells : tiles)(places, now);
