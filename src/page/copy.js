// The button that puts a failure on the clipboard, for a ticket.
import { h } from "./dom.js";
import { state, update } from "./state.js";

/** @typedef {{id: string, namespace?: string | null}} RunName */

const COPIED_MS = 3000;

/** @param {string} text */
async function copy(text) {
  /** @param {ClipboardEvent} event */
  function fill(event) {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  }
  try {
    // Plain HTTP has navigator.clipboard only on loopback.
    if (isSecureContext) await navigator.clipboard.writeText(text);
    else {
      addEventListener("copy", fill, { once: true });
      if (!document.execCommand("copy")) throw new Error("the browser refused");
    }
    update(state, { copied: text });
    setTimeout(() => update(state, { copied: null }), COPIED_MS);
  } catch (error) {
    update(state, { error: `Nothing was copied: ${/** @type {Error} */ (error).message}` });
  }
}

/**
 * @param {string[]} lines
 * @param {RunName} run
 */
export function copyButton(lines, { id, namespace }) {
  const link = `${location.origin}${location.pathname}#${new URLSearchParams({ run: id })}`;
  const place = [...(namespace ? [`Namespace: ${namespace}`] : []), `Run: ${id}`, `Link: ${link}`];
  const text = [...lines, "", ...place, ""].join("\n");
  return h(
    "button.copy",
    { onclick: () => copy(text), "aria-live": "polite" },
    text === state.copied ? "Copied" : "Copy as text",
  );
}
