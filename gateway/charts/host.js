// Where the data and the theme come from: the file itself, or an MCP Apps host.
(() => {
  const systemDark = matchMedia("(prefers-color-scheme: dark)");
  const embedded = JSON.parse(document.getElementById("chart").textContent);
  const send = (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
  let hostTheme;
  let requests = 1;

  function applyTheme() {
    const theme = hostTheme ?? (systemDark.matches ? "dark" : "light");
    if (theme === document.documentElement.dataset.theme) return;
    document.documentElement.dataset.theme = theme;
    view.redraw();
  }

  function takeContext(context) {
    hostTheme = context?.theme ?? hostTheme;
    applyTheme();
  }

  function reportSize() {
    const height = Math.ceil(document.body.getBoundingClientRect().height);
    send({ method: "ui/notifications/size-changed", params: { height } });
  }

  function receive({ source, data }) {
    if (source !== parent || data?.jsonrpc !== "2.0") return;
    const { id, method, params, result } = data;
    if (method === "ui/notifications/tool-result") view.show(params._meta?.["crossquote/chart"]);
    else if (method === "ui/notifications/tool-cancelled") view.show(null);
    else if (method === "ui/notifications/host-context-changed") takeContext(params);
    else if (method === "ping" || method === "ui/resource-teardown") send({ id, result: {} });
    else if (method && id !== undefined) send({ id, error: { code: -32601, message: "Method not found" } });
    else if (id === 1 && result) {
      takeContext(result.hostContext);
      send({ method: "ui/notifications/initialized", params: {} });
      new ResizeObserver(reportSize).observe(document.body);
    }
  }

  // A sandboxed frame cannot open a link itself.
  function openThroughHost(event) {
    const link = event.target.closest("a");
    if (!link) return;
    event.preventDefault();
    send({ id: ++requests, method: "ui/open-link", params: { url: link.href } });
  }

  systemDark.addEventListener("change", applyTheme);
  applyTheme();
  if (embedded) return view.show(embedded);
  addEventListener("message", receive);
  addEventListener("click", openThroughHost);
  const appInfo = { name: "Crossquote chart", version: "1" };
  send({ id: 1, method: "ui/initialize", params: { appInfo, appCapabilities: {}, protocolVersion: "2026-01-26" } });
})();
