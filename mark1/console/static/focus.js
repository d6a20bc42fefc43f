// Keeps the keyboard's focus when rendering removes, hides or disables the focused control.

const CONTROL_SELECTOR = "button, input, [tabindex='0']";

const isFocusable = (element) => element.isConnected && !element.disabled && !element.closest("[hidden]");

// Call `render`. If the focused control does not survive it, focus its replacement or the nearest control.
export function preserveFocus(render) {
  const focusedElement = document.activeElement;
  if (!focusedElement?.matches("button, input")) {
    render();
    return;
  }
  const index = [...document.querySelectorAll(CONTROL_SELECTOR)].indexOf(focusedElement);
  const fallback = document.getElementById(focusedElement.dataset.focusFallback);
  render();
  if (isFocusable(focusedElement) || ![focusedElement, document.body].includes(document.activeElement)) return;
  const controls = [...document.querySelectorAll(CONTROL_SELECTOR)];
  const candidates = [fallback, ...controls.slice(index), ...controls.slice(0, index).reverse()];
  candidates.find((element) => element && isFocusable(element))?.focus({ preventScroll: true });
}
