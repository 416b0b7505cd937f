// Elements and numbers. Text from a model only ever becomes a text node.

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  return fill(element, children);
}

// Replaces an element's children. Lists are flattened, and what is falsy is left out.
function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const link = (text, click) => html("button", { class: "link", click }, text);
const note = (...children) => html("p", { class: "note" }, children);
const section = (id, title, ...children) => html("section", { id }, html("h2", {}, title), children);

// Makes its contents only when it is opened.
function disclosure(summary, contents) {
  const toggle = ({ target }) => target.childElementCount === 1 && target.append(html("div", {}, contents()));
  return html("details", { toggle }, html("summary", {}, summary));
}

// The first few of a list, and the rest on request.
function shortList(things, show, count = 8) {
  const rest = things.length > count && disclosure(`${exact(things.length - count)} more`, () => things.slice(count).map(show));
  return [things.slice(0, count).map(show), rest];
}

// As the command line prints it.
function metric(count, unit = "") {
  if (count === null) return "varies";
  const [size, prefix] = [[1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"]].find(([size]) => count >= size) ?? [1, ""];
  return `${fixed(count / size, prefix ? 1 : 0)} ${prefix}${unit}`.trim();
}

// Rounds as the command line does. Only an odd number of quarters is a true tie, and that goes to the even digit.
function fixed(number, digits) {
  const isTie = digits === 1 && Math.abs(number * 4) % 4 === 1;
  return (isTie ? Math.trunc(number * 10) / 10 : number).toFixed(digits);
}

const NUMBERS = new Intl.NumberFormat("en-US");
const exact = (count, unit = "") => (count === null ? "varies" : `${NUMBERS.format(count)} ${unit}`.trim());
const counted = (count, noun) => `${exact(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (part, whole) => `${fixed((100 * part) / whole, 1)}%`;
const decibels = (ratio) => `${fixed(ratio, 1)} dB`;

// The end of a path tells the most.
const tail = (text, length) => (text.length > length ? "\u2026" + text.slice(1 - Math.max(length, 2)) : text);

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const greatest = (things, measure) => things.reduce((best, it) => (measure(it) > measure(best) ? it : best), things[0]);
