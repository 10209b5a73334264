import type { AnyWidget } from "@anywidget/types";
import { h, render } from "preact";
import { App } from "./components/App";
import { KernelLink } from "./kernel-link";
import type { Link } from "./link";
import { offlineLink } from "./offline-link";
import type { State } from "./protocol";
import "./styles/index.css";

export function showOffline(element: HTMLElement, json: string): void {
  render(h(App, { link: offlineLink(json) }), element);
}

const widget: AnyWidget<State> = () => {
  let link: Link;
  return {
    initialize({ model, signal }) {
      link = new KernelLink(model, signal);
    },
    render({ el, signal }) {
      render(h(App, { link }), el);
      signal.addEventListener("abort", () => render(null, el));
    },
  };
};

export default widget;
