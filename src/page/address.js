// What the reader has chosen to see lives after the # of the address, so it can be sent to others.

/** @typedef {"run" | "status" | "search" | "namespace" | "name" | "label" | "node" | "kind" | "by" | "after"} Choice */
/** @typedef {Partial<Record<Choice, string | string[] | null>>} Choices */

/** @param {string} [url] */
export const choicesIn = (url = location.href) => new URLSearchParams(new URL(url).hash.slice(1));

/** @param {Choice} name */
export const chosen = (name) => choicesIn().get(name) ?? "";

/**
 * A link to what is shown now, with these changes. An empty value takes a choice away.
 * @param {Choices} changes
 */
export function linkTo(changes) {
  const choices = choicesIn();
  for (const [name, values] of Object.entries(changes)) {
    choices.delete(name);
    for (const value of [values].flat()) if (value) choices.append(name, value);
  }
  return `#${choices}`;
}

/**
 * Unlike following a link, this adds nothing to the browser's history.
 * @param {Choices} changes
 */
export const choose = (changes) => history.replaceState(null, "", linkTo(changes));
