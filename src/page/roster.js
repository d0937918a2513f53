// Who is here, and who failed first.
import { h } from "./dom.js";
import { dotted, duration, moment, ranges, whole } from "./format.js";
import { outcome, ranksView } from "./ranks.js";
import { detailText, mark } from "./widgets.js";

/** @import { Failure, Member, Roster } from "./types.js" */

const WELL = ["present", "finished"];
const STATES = [...WELL, "failed", "lost", "left", "absent"];

/**
 * @param {Failure} failure
 * @param {number} now
 */
const failureView = (failure, now) =>
  h(
    "div.notice.bad",
    { id: "first-failure" },
    h(
      "header",
      {},
      h("strong", {}, `First failure: rank ${failure.rank} on ${failure.host}`),
      h("span", {}, outcome(failure) ?? "no exit status"),
      h("span.quiet", {}, `${moment(failure.time_ns)}, ${duration(now - failure.time_ns)} ago`),
    ),
    detailText(failure.detail, "plain"),
  );

/**
 * @param {Roster} roster
 * @param {number} now
 */
export function rosterView(roster, now) {
  /** @type {(Member | null)[]} */
  const byRank = Array(roster.expected).fill(null);
  for (const member of roster.members) byRank[member.rank] = member;
  /** @type {Record<string, number[]>} */
  const ranksIn = Object.fromEntries(STATES.map((name) => [name, []]));
  byRank.forEach((member, rank) => ranksIn[member?.state ?? "absent"]?.push(rank));
  const here = ranksIn.present.length + ranksIn.finished.length;

  const legend = Object.entries(ranksIn).map(
    ([name, ranks]) =>
      ranks.length > 0 &&
      h(
        "li",
        {},
        mark(name),
        `${whole(ranks.length)} ${name}`,
        !WELL.includes(name) &&
          h("span.quiet", {}, `${ranks.length > 1 ? "ranks" : "rank"} ${ranges(ranks)}`),
      ),
  );

  return h(
    "section.card",
    { id: "roster" },
    roster.first_failure && failureView(roster.first_failure, now),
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
        legend,
        roster.slowest_rank !== null &&
          h(
            "li",
            {},
            h("span.mark.active.slowest", { "aria-hidden": "true" }),
            "slowest",
            h("span.quiet", {}, `rank ${roster.slowest_rank}`),
          ),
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
    ranksView(roster, byRank, now),
  );
}
