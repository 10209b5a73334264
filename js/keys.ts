/** Notebooks take arrows and letters as commands. Running the cell, saving and leaving stay theirs. */
function isOurs(event: KeyboardEvent): boolean {
  const command = event.ctrlKey || event.metaKey;
  const runsCell = event.key === "Enter" && (command || event.shiftKey || event.altKey);
  return !runsCell && !(command && event.key === "s") && event.key !== "Escape";
}

/** Notebook 7 reads keys before they reach us, and spares only a target that has this attribute itself. */
function markTarget(event: KeyboardEvent): void {
  const target = event.target as Element;
  if (target.closest(".xai-widget")) target.toggleAttribute("data-lm-suppress-shortcuts", isOurs(event));
}

/** Handlers for the root element. */
export const keyShield = {
  onKeyDown: (event: KeyboardEvent) => isOurs(event) && event.stopPropagation(),
  onFocusIn: () => window.addEventListener("keydown", markTarget, true),
  onFocusOut: () => window.removeEventListener("keydown", markTarget, true),
};
