// A collector's page: its jobs by state and namespace, and the machines that keep breaking them.
import { chosen, linkTo } from "./address.js";
import { isTrouble } from "./diagnosis.js";
import { h } from "./dom.js";
import { filterLink, filtersView } from "./filters.js";
import { age, capitalized, counted, dotted, gist, runName, runTime, whole } from "./format.js";
import { lossesView } from "./goodput.js";
import { kindName } from "./groups.js";
import { NO_NAMESPACE, STATUS_FILTERS, areTotalsKnown, chosenStatus, isFiltered } from "./query.js";
import { listView, outlookView } from "./runs.js";
import { state } from "./state.js";
import { mark, table } from "./widgets.js";

/** @import { Namespace, NodeList, Summary } from "./types.js" */

const MOST_NAMESPACES = 100;

/**
 * @param {Namespace[]} namespaces
 * @param {string} status A key of STATUS_FILTERS, or empty for all.
 */
const countIn = (namespaces, status) =>
  namespaces
    .flatMap(({ runs, statuses, stalled }) =>
      status === "stalled"
        ? stalled
        : (STATUS_FILTERS.get(status)?.map((s) => statuses[s]) ?? runs),
    )
    .reduce((sum, count) => sum + (count ?? 0), 0);

/** @param {Namespace[]} namespaces */
function totalsView(namespaces) {
  const within = namespaces.filter(({ namespace }) =>
    ["", namespace ?? NO_NAMESPACE].includes(chosen("namespace")),
  );
  return h(
    "nav.totals",
    { "aria-label": "Jobs by state" },
    ["", ...STATUS_FILTERS.keys()].map((status) =>
      h(
        "a",
        { href: filterLink({ status }), "aria-current": status === chosenStatus() && "true" },
        h("span", {}, status && mark(status), capitalized(status || "all")),
        h("strong", {}, areTotalsKnown() ? whole(countIn(within, status)) : "–"),
      ),
    ),
  );
}

/** What went wrong, in a line. A caller with no token has the kind and the machine. @param {Summary} run */
function troubleOf({ diagnosis, trouble, status, status_detail: detail }) {
  // A job that has recovered since is listed for this.
  if (trouble && (chosen("node") || chosen("kind") || (chosen("search") && !detail)))
    return gist(trouble.summary ?? dotted(kindName(trouble.kind ?? ""), trouble.node));
  if (status === "FINISHED") return null;
  const verdict = diagnosis && isTrouble(diagnosis) ? diagnosis : null;
  const words = status === "RUNNING" ? verdict?.summary : detail || verdict?.summary;
  return words ? gist(words) : dotted(verdict?.kind && kindName(verdict.kind), verdict?.node);
}

/**
 * When it went wrong, if it has; and else when it began.
 * @param {Summary} run
 * @param {number} now
 */
function whenOf(run, now) {
  const { trouble, status, end_time_ns: end } = run;
  if (trouble && troubleOf(run) && status !== "ABORTED")
    return `${trouble.state === "slow" ? "slowed" : trouble.state} ${age(now - trouble.time_ns)}`;
  if (end && status !== "FINISHED")
    return `${status === "ERRORED" ? "failed" : "stopped"} ${age(now - end)}`;
  return run.start_time_ns && `began ${age(now - run.start_time_ns)}`;
}

/**
 * @param {Summary} run
 * @param {number} now
 */
const jobCells = (run, now) => [
  h(
    "span.names",
    {},
    h("strong.name", {}, runName(run)),
    " ",
    h("span.name.quiet", {}, run.namespace),
  ),
  outlookView(run),
  h("span.time.quiet", {}, dotted(runTime(run, now), whenOf(run, now))),
  troubleOf(run) && h("span.trouble", {}, troubleOf(run)),
];

/**
 * @param {NodeList} list
 * @param {number} now
 */
const nodesView = ({ nodes }, now) =>
  h(
    "section.card",
    { id: "nodes" },
    h("h2", {}, "Machines that broke jobs"),
    !nodes.length && h("p.quiet", {}, "No machine has been blamed."),
    h(
      "ol.rows",
      {},
      nodes.map(({ node, jobs_blamed: jobs, jobs_run: ran, kinds, last_ns: last }) =>
        h(
          "li",
          { key: node },
          h(
            "a",
            { href: `#${new URLSearchParams({ node })}` },
            h("strong.name", {}, node),
            h("span", { class: jobs > 1 && "error" }, `${whole(jobs)} of ${counted(ran, "job")}`),
            h("span.quiet", {}, kinds.map(kindName).join(", ")),
            h("span.quiet", {}, age(now - last)),
          ),
        ),
      ),
    ),
  );

/** @param {Namespace[]} namespaces */
function namespacesView(namespaces) {
  const statuses = ["live", "errored", ""];
  const largest = [...namespaces].sort((a, b) => b.runs - a.runs).slice(0, MOST_NAMESPACES);
  /** @type {(namespace: string | null, status: string, text: string) => import("./dom.js").Child} */
  const link = (namespace, status, text) =>
    h("a", { href: filterLink({ namespace: namespace ?? NO_NAMESPACE, status }) }, text);
  return h(
    "section.card",
    { id: "namespaces" },
    h("h2", {}, namespaces.length > largest.length ? "Largest namespaces" : "Namespaces"),
    table(
      "Jobs by namespace",
      ["Name", ...statuses.map((status) => capitalized(status || "all"))],
      largest.map((entry) => [
        link(entry.namespace, "", entry.namespace ?? "(none)"),
        ...statuses.map((status) => link(entry.namespace, status, whole(countIn([entry], status)))),
      ]),
    ),
  );
}

const emptyView = () =>
  h(
    "section.card",
    { id: "welcome" },
    h("h2.title", {}, "No jobs yet"),
    h("p.quiet", {}, "A job appears here as soon as it starts, if it is told of this collector:"),
    h("pre", { tabindex: 0 }, "rollcall run --collector URL --collector-token TOKEN -- COMMAND"),
  );

/** @param {number} now */
export function fleetView(now) {
  const namespaces = state.namespaces.value?.namespaces ?? [];
  if (!countIn(namespaces, "") && !isFiltered()) return emptyView();
  return h(
    "div.fleet",
    {},
    totalsView(namespaces),
    h(
      "section.card",
      { id: "runs" },
      h("header", {}, h("h2", {}, "Jobs"), filtersView()),
      listView("job", (run) => jobCells(run, now)),
    ),
    h(
      "aside",
      {},
      state.nodes.value && nodesView(state.nodes.value, now),
      state.losses.value && lossesView(state.losses.value),
      namespacesView(namespaces),
    ),
  );
}

export const backToFleet = () => h("a.back", { href: linkTo({ run: null }) }, "← Jobs");
