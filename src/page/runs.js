// The list of runs, newest first.
import { linkTo } from "./address.js";
import { h } from "./dom.js";
import { filtersView, pagerView } from "./filters.js";
import {
  capitalized,
  conditionOf,
  dotted,
  isFinal,
  percentage,
  runName,
  runTime,
} from "./format.js";
import { isFiltered, passesFilters } from "./query.js";
import { focusOn, jobRunId, state } from "./state.js";
import { mark, progressBar } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Summary } from "./types.js" */

/** Fewer runs than this are taken in at a glance. */
const FEWEST_TO_FILTER = 6;

/** Once shown, the filters stay, however few runs there come to be. */
let showsFilters = false;

/** @param {Summary} run */
export function outlookView(run) {
  const percent = run.status === "FINISHED" ? null : (run.progress?.percent ?? null);
  return h(
    "span.outlook.quiet",
    {},
    dotted(
      capitalized(conditionOf(run)),
      run.num_attempts > 1 && `${run.num_attempts} attempts`,
      percent !== null && percentage(percent),
    ),
    percent !== null && !isFinal(run.status) && progressBar(run, percent),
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

/**
 * A page of runs, each a link that opens it.
 * @param {string} noun
 * @param {(run: Summary) => Child} cellsOf
 */
export function listView(noun, cellsOf) {
  const { value, refusal, isCurrent } = state.runs;
  const runs = value?.runs.filter((run) => isCurrent || passesFilters(run)) ?? [];
  const tabStop = runs.find((run) => run.id === state.open?.id) ?? runs[0];
  /** @param {Summary} run */
  const link = (run) =>
    h(
      "a",
      {
        href: linkTo({ run: run.id }),
        onclick: () => run.id === state.open?.id && focusOn("#run h2"),
        "aria-current": run.id === state.open?.id && "true",
        tabindex: run === tabStop ? 0 : -1,
        title: run.id,
      },
      mark(conditionOf(run)),
      cellsOf(run),
    );
  return [
    !isCurrent && state.outage && h("p.quiet", {}, `Of the ${noun}s that were loaded before:`),
    h(
      "ul.rows",
      { onkeydown: moveInList, tabindex: -1, "aria-busy": String(!isCurrent) },
      runs.map((run) => h("li", { key: run.id }, link(run))),
    ),
    refusal && h("p.detail.bad", {}, refusal.message),
    value && !runs.length && (isCurrent || state.outage) && h("p.quiet", {}, `No ${noun} matches.`),
    pagerView(),
  ];
}

/** @param {number} now */
export function runsView(now) {
  const runs = state.runs.value?.runs ?? [];
  showsFilters ||= isFiltered() || runs.length >= FEWEST_TO_FILTER;
  const isJobAlone = runs.length === 1 && runs[0].id === jobRunId() && state.open?.summary;
  return (
    (showsFilters || (runs.length > 0 && !isJobAlone)) &&
    h(
      "nav.card",
      { id: "runs", "aria-label": "Runs" },
      h("h2", {}, "Runs"),
      showsFilters && filtersView(),
      listView("run", (run) => [
        h("span.name", {}, runName(run)),
        h("span.time.quiet", {}, runTime(run, now)),
        outlookView(run),
      ]),
    )
  );
}
