import { useEffect, useState } from "preact/hooks";

type Theme = "light" | "dark";

/** VS Code defines light --jp-* colours even in a dark theme, so each host's own marker is read. */
function hostTheme(followSystem: boolean): Theme {
  const { body, documentElement } = document;
  const markers = [
    body.dataset.vscodeThemeKind,
    body.className,
    body.dataset.theme,
    documentElement.className,
  ];
  const words = markers.join(" ");
  if (body.dataset.jpThemeLight) return body.dataset.jpThemeLight === "false" ? "dark" : "light";
  if (/vscode-(light|high-contrast-light)/.test(words)) return "light";
  if (/\bdark\b|vscode-high-contrast/.test(words)) return "dark";
  return followSystem && matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
}

export function useTheme(followSystem: boolean): Theme {
  const [theme, setTheme] = useState(() => hostTheme(followSystem));
  useEffect(() => {
    const update = () => setTheme(hostTheme(followSystem));
    const observer = new MutationObserver(update);
    const system = matchMedia("(prefers-color-scheme: dark)");
    for (const element of [document.body, document.documentElement])
      observer.observe(element, { attributes: true });
    system.addEventListener("change", update);
    return () => {
      observer.disconnect();
      system.removeEventListener("change", update);
    };
  }, [followSystem]);
  return theme;
}
