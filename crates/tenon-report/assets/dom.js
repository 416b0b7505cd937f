// Elements and numbers. Text from a model only ever becomes a text node.

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function metric(count, unit = "") {
  if (count === null) return "varies";
  const [size, prefix] = [[1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"]].find(([size]) => count >= size) ?? [1, ""];
  return `${(count / size).toFixed(prefix ? 1 : 0)} ${prefix}${unit}`.trim();
}

// The end of a path tells the most.
const tail = (text, length) => (text.length > length ? "\u2026" + text.slice(1 - length) : text);
