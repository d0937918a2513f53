// The grid of ranks: a tile for each in a small job, and a cell for each in a large one.
import { h } from "./dom.js";
import { QUIET_NS, capitalized, dotted, duration, whole } from "./format.js";
import { state, update } from "./state.js";
import { mark, paged, toneOf } from "./widgets.js";

/** @import { Member, Outcome, Roster } from "./types.js" */

const MOST_TILES = 16;
const RANKS_IN_BLOCK = 20; // as in marks.css
const RANKS_IN_PAGE = 2400;

/** @param {Outcome} ended */
export function outcome({ signal, exit_code: code }) {
  if (signal) return `signal ${signal}`;
  return code === null ? null : `exit code ${code}`;
}

/**
 * A rank that has not checked in may still have a known host, where members are nodes.
 * @param {(Member | null)[]} byRank
 * @param {number} rank
 */
function hostOf(byRank, rank) {
  const peers = state.task.value?.peers;
  return byRank[rank]?.host ?? (peers?.length === byRank.length ? peers[rank] : null);
}

/**
 * @param {Member | null} member
 * @param {number} now
 */
function condition(member, now) {
  if (!member) return "Not checked in";
  const quiet = member.state === "present" && member.progress_ns ? now - member.progress_ns : 0;
  return dotted(
    capitalized(member.state),
    member.state === "failed" && outcome(member),
    member.step !== null && `step ${whole(member.step)}`,
    quiet > QUIET_NS && `quiet for ${duration(quiet)}`,
  );
}

/**
 * @param {Roster} roster
 * @param {(Member | null)[]} byRank
 * @param {number} now
 */
const tiles = (roster, byRank, now) =>
  h(
    "ol.tiles",
    {},
    byRank.map((member, rank) =>
      h(
        "li",
        { class: toneOf(member?.state ?? "absent"), title: member?.ip },
        mark(member?.state ?? "absent"),
        h("strong", {}, `Rank ${rank}`),
        h("span.name", {}, hostOf(byRank, rank)),
        rank === roster.slowest_rank && h("span.tag", {}, "slowest"),
        h("span.condition.quiet", {}, condition(member, now)),
      ),
    ),
  );

/**
 * @param {KeyboardEvent & {currentTarget: Element}} event
 * @param {number} from
 * @param {number} count
 */
function moveInGrid(event, from, count) {
  const row =
    RANKS_IN_BLOCK * getComputedStyle(event.currentTarget).gridTemplateColumns.split(" ").length;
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
  if (to >= 0 && to < count)
    update(state, { chosenRank: to, rankPage: Math.floor(to / RANKS_IN_PAGE) });
}

/** @param {Event & {target: HTMLElement}} event */
function pointAtRank({ target }) {
  if (target.dataset.rank) update(state, { chosenRank: Number(target.dataset.rank) });
}

/**
 * @param {Roster} roster
 * @param {(Member | null)[]} byRank
 * @param {number} now
 */
function cells(roster, byRank, now) {
  const count = byRank.length;
  const chosen = Math.min(
    count - 1,
    state.chosenRank ?? roster.first_failure?.rank ?? roster.slowest_rank ?? 0,
  );
  const page = paged(count, RANKS_IN_PAGE, state.rankPage, (rankPage) =>
    update(state, { rankPage, chosenRank: rankPage * RANKS_IN_PAGE }),
  );

  /** @param {number} rank */
  function cell(rank) {
    const name = byRank[rank]?.state ?? "absent";
    return h("span.mark", {
      class: `${toneOf(name)}${rank === roster.slowest_rank ? " slowest" : ""}`,
      id: `rank-${rank}`,
      role: "option",
      "data-rank": rank,
      "aria-label": `Rank ${rank}, ${name}`,
      "aria-selected": String(rank === chosen),
    });
  }

  const blocks = [];
  for (let first = page.start; first < page.end; first += RANKS_IN_BLOCK) {
    const length = Math.min(RANKS_IN_BLOCK, page.end - first);
    blocks.push(
      h(
        "div.block",
        { role: "presentation" },
        h("span.quiet", { "aria-hidden": "true" }, first),
        Array.from({ length }, (_, i) => cell(first + i)),
      ),
    );
  }
  return [
    h(
      "div.cells",
      {
        role: "listbox",
        tabindex: 0,
        "aria-label": "Ranks",
        "aria-activedescendant": `rank-${chosen}`,
        onkeydown: (event) => moveInGrid(event, chosen, count),
        onclick: pointAtRank,
        onmousemove: pointAtRank,
      },
      blocks,
    ),
    h(
      "p",
      { id: "chosen-rank" },
      h("strong", {}, `Rank ${chosen}`),
      " · ",
      dotted(hostOf(byRank, chosen), byRank[chosen]?.ip, condition(byRank[chosen], now)),
    ),
    page.controls,
  ];
}

/**
 * @param {Roster} roster
 * @param {(Member | null)[]} byRank
 * @param {number} now
 */
export const ranksView = (roster, byRank, now) =>
  (byRank.length > MOST_TILES ? cells : tiles)(roster, byRank, now);
