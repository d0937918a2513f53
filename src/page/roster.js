// Who is here, and which of them the diagnosis names.
import { h } from "./dom.js";
import { dotted, ranges, whole } from "./format.js";
import { groupsByMember, spelled } from "./groups.js";
import { memberNoun, placesView } from "./ranks.js";
import { state } from "./state.js";
import { badge, mark } from "./widgets.js";

/** @import { Place } from "./ranks.js" */
/** @import { Diagnosis, Roster } from "./types.js" */

const WELL = ["present", "finished"];
const LOOKS = [
  "cause",
  "slowest",
  "victim",
  "failed",
  "lost",
  "left",
  "absent",
  "missing",
  ...WELL,
];

/** The members that keep the others' commands at the barrier. @param {Roster} roster */
function awaitedIn({ members, expected }) {
  const waiting = new Set(members.filter((one) => one.is_waiting).map((one) => one.rank));
  return waiting.size ? [...Array(expected).keys()].filter((rank) => !waiting.has(rank)) : [];
}

/** @param {Roster} roster */
export function waitingView(roster) {
  const awaited = awaitedIn(roster);
  if (!awaited.length) return null;
  const who = `${memberNoun().toLowerCase()}${awaited.length > 1 ? "s" : ""} ${spelled(ranges(awaited))}`;
  return h("header.well", {}, badge("restarting"), h("h2.summary", {}, `Waiting for ${who}`));
}

/**
 * @param {Roster} roster
 * @param {Diagnosis | null} diagnosis
 * @returns {Place[]}
 */
function placesIn(roster, diagnosis) {
  const members = new Map(roster.members.map((member) => [member.rank, member]));
  const groups = groupsByMember(diagnosis?.state === "slow" ? null : diagnosis);
  // One that has not checked in may still have a known host, where members are nodes.
  const peers = state.task.value?.peers;
  const hosts = peers?.length === roster.expected ? peers : [];
  const awaited = new Set(awaitedIn(roster));
  return Array.from({ length: roster.expected }, (_, number) => {
    const [member, group] = [members.get(number), groups.get(number)];
    let look = member?.state ?? "absent";
    if (member && awaited.has(number)) look = "missing";
    if (number === roster.slowest_rank && look === "present") look = "slowest";
    if (group?.role === "victim") look = "victim";
    if (group && group === diagnosis?.cause) look = "cause";
    return { number, member, group, look, host: member?.host ?? hosts[number] };
  });
}

/**
 * @param {string} look
 * @param {Place[]} places
 * @param {string} noun
 */
function legendItem(look, places, noun) {
  const numbers = places.filter((place) => place.look === look).map((place) => place.number);
  const plural = numbers.length > 1 ? "s" : "";
  const isListed = !WELL.includes(look) && look !== "victim";
  return (
    numbers.length > 0 &&
    h(
      "li",
      {},
      mark(look),
      ["cause", "slowest"].includes(look) ? look : `${whole(numbers.length)} ${look}`,
      look === "victim" && plural,
      isListed && h("span.quiet", {}, `${noun}${plural} ${spelled(ranges(numbers))}`),
    )
  );
}

/**
 * @param {Roster} roster
 * @param {Diagnosis | null} diagnosis
 * @param {number} now
 */
export function rosterView(roster, diagnosis, now) {
  const places = placesIn(roster, diagnosis);
  const here = places.filter(
    ({ member, look }) => WELL.includes(member?.state ?? "") && look !== "missing",
  ).length;
  return h(
    "section.card",
    { id: "roster" },
    h(
      "header",
      {},
      h("h2", {}, "Roster"),
      h(
        "span.count",
        {},
        dotted(
          `${whole(here)} of ${whole(roster.expected)} here`,
          roster.attempt > 0 && `attempt ${roster.attempt}`,
        ),
      ),
      h(
        "ul.legend",
        {},
        LOOKS.map((look) => legendItem(look, places, memberNoun().toLowerCase())),
      ),
    ),
    !roster.chief_reachable &&
      h(
        "p.notice.warn",
        {},
        h("strong", {}, "The chief is out of reach"),
        ", so this may be out of date. ",
        roster.chief_error,
      ),
    placesView(places, now),
  );
}
