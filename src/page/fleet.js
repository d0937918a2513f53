// A collector's page: its jobs by state and namespace, and the machines that keep breaking them.
import { chosen, linkTo } from "./address.js";
import { isTrouble } from "./diagnosis.js";
import { h } from "./dom.js";
import { filterLink, filtersView } from "./filters.js";
import { age, capitalized, counted, dotted, gist, lifetime, runName, whole } from "./format.js";
import { kindName } from "./groups.js";
import { STATUS_FILTERS, chosenStatus, isFiltered } from "./query.js";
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
    .flatMap(({ runs, statuses }) => STATUS_FILTERS.get(status)?.map((s) => statuses[s]) ?? runs)
    .reduce((sum, count) => sum + (count ?? 0), 0);

/** @param {Namespace[]} namespaces */
function totalsView(namespaces) {
  const within = namespaces.filter(({ namespace }) =>
    ["", namespace].includes(chosen("namespace")),
  );
  return h(
    "nav.totals",
    { "aria-label": "Jobs by state" },
    ["", ...STATUS_FILTERS.keys()].map((status) =>
      h(
        "a",
        { href: filterLink({ status }), "aria-current": status === chosenStatus() && "true" },
        h("span", {}, status && mark(status), capitalized(status || "all")),
        h("strong", {}, whole(countIn(within, status))),
      ),
    ),
  );
}

/** What went wrong, in a line. A caller with no token has the kind and the machine. @param {Summary} run */
function troubleOf({ diagnosis, status, status_detail: detail }) {
  if (status === "FINISHED") return null;
  const verdict = diagnosis && isTrouble(diagnosis) ? diagnosis : null;
  const words = status === "RUNNING" ? verdict?.summary : detail || verdict?.summary;
  return words ? gist(words) : dotted(verdict?.kind && kindName(verdict.kind), verdict?.node);
}

/**
 * @param {Summary} run
 * @param {number} now
 */
const jobCells = (run, now) => [
  h("span.name", {}, h("strong", {}, runName(run)), " ", h("span.quiet", {}, run.namespace)),
  outlookView(run),
  h(
    "span.time.quiet",
    {},
    dotted(lifetime(run, now), run.start_time_ns && `began ${age(now - run.start_time_ns)}`),
  ),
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
      nodes.map(({ node, jobs_blamed: jobs, kinds, last_ns: last }) =>
        h(
          "li",
          { key: node },
          h(
            "a",
            { href: `#${new URLSearchParams({ search: node })}` },
            h("strong.name", {}, node),
            h("span", { class: jobs > 1 && "error" }, counted(jobs, "job")),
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
    namespace ? h("a", { href: filterLink({ namespace, status }) }, text) : text;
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
      namespacesView(namespaces),
    ),
  );
}

export const backToFleet = () => h("a.back", { href: linkTo({ run: null }) }, "← Jobs");
