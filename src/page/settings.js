// What a run was started with: its config, its scaling and the versions of its frameworks.
import { h } from "./dom.js";
import { whole } from "./format.js";
import { update } from "./state.js";
import { facts } from "./widgets.js";

/** @import { OpenRun } from "./state.js" */
/** @import { Run } from "./types.js" */

const SETTINGS_AT_FIRST = 8;

/**
 * Each leaf of a tree, under its dotted path.
 * @param {unknown} value
 * @param {string} [path]
 * @returns {[string, string][]}
 */
function leaves(value, path = "") {
  if (value && typeof value === "object" && !Array.isArray(value) && Object.keys(value).length)
    return Object.entries(value).flatMap(([key, part]) =>
      leaves(part, path ? `${path}.${key}` : key),
    );
  return path ? [[path, value && typeof value === "string" ? value : JSON.stringify(value)]] : [];
}

/** Ray's own sections list every field, given or not. @param {unknown} section */
const givenIn = (section) =>
  leaves(section).filter(([, text]) => !["null", '""', "[]", "{}"].includes(text));

/**
 * @param {OpenRun} open
 * @param {Run} run
 */
export function settingsView(open, run) {
  const {
    train_loop_config: config,
    datasets,
    data_config: data,
    ...rest
  } = run.run_settings ?? {};
  const groups = Object.entries({
    Config: leaves(config),
    Scaling: givenIn(rest.scaling_config),
    Versions: givenIn(run.framework_versions),
    Backend: givenIn(rest.backend_config),
    Run: givenIn(rest.run_config),
    Data: [...givenIn({ datasets: datasets ?? [] }), ...givenIn(data)],
  }).filter(([, pairs]) => pairs.length);
  const total = groups.reduce((sum, [, pairs]) => sum + pairs.length, 0);
  const { showsAllSettings } = open;
  return (
    total > 0 &&
    h(
      "section",
      { id: "settings" },
      h("h3", {}, "Settings"),
      h(
        "div.settings",
        {},
        groups.map(([heading, pairs]) =>
          h(
            "div",
            { key: heading },
            h("h4", {}, heading),
            facts("pairs", showsAllSettings ? pairs : pairs.slice(0, SETTINGS_AT_FIRST)),
          ),
        ),
      ),
      groups.some(([, pairs]) => pairs.length > SETTINGS_AT_FIRST) &&
        h(
          "button",
          { onclick: () => update(open, { showsAllSettings: !showsAllSettings }) },
          showsAllSettings ? "Show fewer" : `Show all ${whole(total)} settings`,
        ),
    )
  );
}
