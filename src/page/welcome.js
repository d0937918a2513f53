// What a sidecar with no runs shows: how to get one.
import { hasToken } from "./api.js";
import { h } from "./dom.js";

/** @param {string} text */
const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function welcomeView() {
  const url = location.origin + location.pathname.replace(/\/$/, "");
  const curl = hasToken() ? 'curl -H "X-Rollcall-Token: $ROLLCALL_TOKEN"' : "curl";
  /** @param {string[]} lines */
  const commands = (...lines) => h("pre.commands", { tabindex: 0 }, lines.join("\n"));
  return h(
    "section.card",
    { id: "welcome" },
    h("h2.title", {}, "No runs yet"),
    h("p.quiet", {}, "A run appears here as soon as it is reported."),
    h("h3", {}, "Try one from a shell"),
    commands(
      `url=${shellQuoted(url)}`,
      `${curl} "$url/v1/runs" -d '{"id": "hello"}'`,
      `${curl} "$url/v1/runs/hello/status" -d '{"status": "RUNNING"}'`,
      `${curl} "$url/v1/runs/hello/progress" \\`,
      `  -d '{"step": 40, "total_steps": 100, "metrics": {"loss": 0.7}}'`,
    ),
    h("h3", {}, "Or wrap your training command, on every node"),
    commands("rollcall run --url http://127.0.0.1:7655 -- torchrun train.py"),
    h("h3", {}, "Or load a snapshot, or Ray Train's export log"),
    commands(`${curl} "$url/v1/snapshot" --data-binary @FILE`),
  );
}
