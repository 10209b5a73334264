// A page that shows widgets as VS Code does: its widget manager and CSS, a white wrapper and no subshells.
import { KernelManager, ServerConnection } from "@jupyterlab/services";

const VIEW = "application/vnd.jupyter.widget-view+json";

window.runInVsCode = async (token, code) => {
  (await import(`${location.origin}/files/ipywidgets.js`)).activate();
  await window.vscIPyWidgets8.load();
  window.requirejs.config({ paths: { anywidget: "/files/anywidget" } });

  const serverSettings = ServerConnection.makeSettings({ baseUrl: location.origin, token });
  const kernel = await new KernelManager({ serverSettings }).startNew({}, { commsOverSubshells: "disabled" });
  const node = document.querySelector("main");
  const loader = {
    widgetsRegisteredInRequireJs: new Set(["anywidget"]),
    successHandler() {},
    errorHandler: console.error,
  };
  const manager = new window.vscIPyWidgets.WidgetManager(kernel, node, loader, () => {});
  window.kernel = kernel;

  const execution = kernel.requestExecute({ code, allow_stdin: true });
  execution.onIOPub = async ({ header, content }) => {
    if (header.msg_type !== "display_data" || !content.data[VIEW]) return;
    const model = await manager.get_model(content.data[VIEW].model_id);
    await manager.display_view(undefined, await manager.create_view(model), { node });
  };
};
