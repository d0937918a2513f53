// Behind a proxy, a page at /prefix would look for its files beside the prefix, not under it.
// This file is asked for by a query alone, which reaches the sidecar either way.
if (!location.pathname.endsWith("/")) {
  const url = new URL(location.href);
  url.pathname += "/";
  location.replace(url);
}
