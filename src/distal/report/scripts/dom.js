// Elements are built from nodes and text, never from markup, so that no label is ever parsed.

export const byId = (id) => document.getElementById(id);
export const commas = (number) => number.toLocaleString("en");
export const counted = (count, noun) => `${commas(count)} ${noun}${count === 1 ? "" : "s"}`;
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const dot = (colour) => element("span", { className: "dot", style: `background:${colour}` });
export const button = (className, onclick, ...children) =>
  element("button", { type: "button", className, onclick }, ...children);
