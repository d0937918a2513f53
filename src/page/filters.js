// The controls of the list of runs. Each shows what the address says, so none can fall out of step.
import { choose, chosen, linkTo } from "./address.js";
import { h } from "./dom.js";
import { refresh } from "./feeds.js";
import { capitalized } from "./format.js";
import { kindName } from "./groups.js";
import { NO_NAMESPACE, STATUS_FILTERS, chosenLabels, chosenStatus } from "./query.js";
import { isCollector, state } from "./state.js";
import { searchBox } from "./widgets.js";

/** @import { Choices } from "./address.js" */

/** @type {Map<string, string>} The cursor of the page before each that has been offered. */
const newerCursors = new Map();

/** @param {Choices} changes */
function filter(changes) {
  choose({ ...changes, after: null });
  refresh();
}

/** A link to the first page of the list, with these changes. @param {Choices} changes */
export const filterLink = (changes) => linkTo({ ...changes, after: null });

/**
 * @param {"status" | "namespace"} name
 * @param {string} value
 * @param {string[][]} options The value and the label of each.
 */
const menu = (name, value, options) =>
  h(
    "select",
    {
      value,
      "aria-label": capitalized(name),
      onchange: (event) => filter({ [name]: event.target.value }),
    },
    options.map(([key, label]) => h("option", { key, value: key }, label)),
  );

const statusMenu = () =>
  menu("status", chosenStatus(), [
    ["", "All"],
    ...[...STATUS_FILTERS.keys()].map((status) => [status, capitalized(status)]),
  ]);

function namespaceMenu() {
  const known =
    state.namespaces.value?.namespaces.map(({ namespace }) => namespace ?? NO_NAMESPACE) ?? [];
  const names = [...new Set([...known, chosen("namespace")])].filter(Boolean).map(String).sort();
  return menu("namespace", chosen("namespace"), [
    ["", "All namespaces"],
    ...names.map((name) => [name, name === NO_NAMESPACE ? "(none)" : name]),
  ]);
}

/**
 * @param {string} text
 * @param {Choices} removal
 */
const chip = (text, removal) =>
  h(
    "a.chip",
    { href: filterLink(removal), "aria-label": `${text}: remove this filter` },
    text,
    h("span", { "aria-hidden": "true" }, "×"),
  );

export function filtersView() {
  const labels = chosenLabels();
  const chips = [
    !isCollector() &&
      chosen("namespace") &&
      chip(`namespace ${chosen("namespace")}`, { namespace: null }),
    chosen("node") && chip(`blamed on ${chosen("node")}`, { node: null }),
    chosen("kind") && chip(kindName(chosen("kind")), { kind: null }),
    chosen("name") && chip(`name ${chosen("name")}`, { name: null }),
    ...labels.map((label) => chip(label, { label: labels.filter((other) => other !== label) })),
  ];
  return [
    h(
      "div.row",
      { role: "search" },
      searchBox(
        isCollector() ? "Job, machine or error" : "Find a run",
        chosen("search"),
        (search) => filter({ search }),
      ),
      isCollector() ? namespaceMenu() : statusMenu(),
    ),
    chips.some(Boolean) && h("div.chips", {}, chips),
  ];
}

export function pagerView() {
  const after = chosen("after");
  const next = state.runs.isCurrent && state.runs.value?.next;
  if (next) newerCursors.set(next, after);
  const newer = newerCursors.get(after);
  /** @type {(label: string, cursor: string) => ReturnType<typeof h>} */
  const link = (label, cursor) => h("a.button", { href: linkTo({ after: cursor }) }, label);
  return (
    (after || next) &&
    h(
      "div.pager",
      {},
      after && link("Newest", ""),
      newer && link("Newer", newer),
      next && link("Older", next),
    )
  );
}
