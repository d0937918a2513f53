// The list of runs, newest first.
import { h } from "./dom.js";
import { filterRuns } from "./feeds.js";
import { capitalized, dotted, isFinal, lifetime, percentage, runName, whole } from "./format.js";
import { RUNS_AT_A_TIME, runLink, state } from "./state.js";
import { mark, progressBar, searchBox } from "./widgets.js";

/** @import { RunList, Summary } from "./types.js" */

/** Fewer runs than this are taken in at a glance. */
const FEWEST_TO_FILTER = 6;

const FILTERS = {
  All: "",
  Live: "INITIALIZING,SCHEDULING,RUNNING,RESTARTING,RESIZING",
  Finished: "FINISHED",
  Errored: "ERRORED",
  Aborted: "ABORTED",
};

/**
 * @param {Summary} run
 * @param {boolean} isTabStop
 * @param {number} now
 */
function runItem(run, isTabStop, now) {
  const percent = run.status === "FINISHED" ? null : (run.progress?.percent ?? null);
  return h(
    "li",
    { key: run.id },
    h(
      "a",
      {
        href: runLink(run.id),
        "aria-current": run.id === state.open?.id && "true",
        tabindex: isTabStop ? 0 : -1,
        title: run.id,
      },
      mark(run.status),
      h("span.name", {}, runName(run)),
      h("span.time.quiet", {}, lifetime(run, now)),
      h(
        "span.outlook.quiet",
        {},
        dotted(
          capitalized(run.status),
          run.num_attempts > 1 && `${run.num_attempts} attempts`,
          percent !== null && percentage(percent),
        ),
        percent !== null && !isFinal(run.status) && progressBar(run, percent),
      ),
    ),
  );
}

/**
 * The list is one stop for Tab, and the arrows move within it.
 * @param {KeyboardEvent & {currentTarget: HTMLElement}} event
 */
function moveInList(event) {
  const links = [...event.currentTarget.querySelectorAll("a")];
  const at = links.findIndex((link) => link === event.target);
  const to = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: links.length - 1 }[event.key];
  if (to === undefined) return;
  event.preventDefault();
  links[to]?.focus();
}

const filterControls = () =>
  h(
    "div.row",
    {},
    searchBox("Find a run", (search) => filterRuns({ search })),
    h(
      "select",
      { "aria-label": "Status", onchange: (event) => filterRuns({ statuses: event.target.value }) },
      Object.entries(FILTERS).map(([label, value]) => h("option", { value }, label)),
    ),
  );

/**
 * @param {RunList} list
 * @param {number} now
 */
export function runsView(list, now) {
  const { search, limit } = state.runFilter;
  if (!list.runs.length && !state.hasFiltered) return null;
  const found = list.runs.filter((run) => `${run.name}\n${run.id}`.toLowerCase().includes(search));
  const shown = found.slice(0, limit);
  const hasMore = found.length > limit || (list.next !== null && !search);
  const tabStop = shown.find((run) => run.id === state.open?.id) ?? shown[0];
  return h(
    "nav.card",
    { id: "runs", "aria-label": "Runs" },
    h("h2", {}, "Runs ", h("span.quiet", {}, whole(shown.length), hasMore && "+")),
    (state.hasFiltered || list.runs.length >= FEWEST_TO_FILTER) && filterControls(),
    h(
      "ul",
      { onkeydown: moveInList, tabindex: -1 },
      shown.map((run) => runItem(run, run === tabStop, now)),
    ),
    !shown.length && h("p.quiet", {}, "No run matches."),
    hasMore &&
      h(
        "button",
        { onclick: () => filterRuns({ limit: limit + RUNS_AT_A_TIME }) },
        "Show older runs",
      ),
  );
}
