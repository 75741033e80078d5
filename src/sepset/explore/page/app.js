// The page's state is the evidence, which lives in the URL. Every number comes from the server.

import { Graph, percent } from "./graph.js";

const $ = (id) => document.getElementById(id);
const network = await (await fetch("network")).json();
const { nodes } = network;
const evidence = new Map();
const graph = new Graph($("graph"), network, toggle, showTable);
const latest = {};

function make(tag, text = "", onClick) {
  const element = document.createElement(tag);
  element.textContent = text;
  if (onClick) element.addEventListener("click", onClick);
  return element;
}

// Calls `show` with the answer, unless the same question has been asked again since.
async function ask(question, numbers, show) {
  const ticket = (latest[question] = {});
  let answer = null;
  if (numbers) {
    const e = [...evidence].map((pair) => pair.join(".")).join("-");
    answer = await fetch(`${question}?${new URLSearchParams({ ...numbers, e })}`).then(
      (response) => response.json(),
      () => ({ error: "the server has stopped; run sepset explore again" }),
    );
  }
  if (latest[question] === ticket) show(answer);
}

function sentence(text) {
  return `${text[0].toUpperCase()}${text.slice(1)}.`;
}

function chanceText(log) {
  const power = Math.floor(log / Math.LN10);
  return power > -5 ? Math.exp(log).toPrecision(4) : `${Math.exp(log - power * Math.LN10).toFixed(2)}e${power}`;
}

function say(text) {
  $("message").hidden = !text;
  $("message").textContent = text;
}

function toggle(node, state) {
  if (evidence.get(node) === state) evidence.delete(node);
  else evidence.set(node, state);
  remember();
}

function remember() {
  const query = new URLSearchParams([...evidence].map(([node, state]) => [nodes[node].name, nodes[node].states[state]]));
  history.pushState(null, "", `?${query}`);
  update();
}

function recall() {
  evidence.clear();
  const unknown = [];
  for (const [name, label] of new URLSearchParams(location.search)) {
    const node = nodes.findIndex((each) => each.name === name), state = nodes[node]?.states.indexOf(label);
    if (state >= 0) evidence.set(node, state);
    else unknown.push(`${name} = ${label}`);
  }
  update(unknown.length ? `This model has no ${unknown.join(", ")}, so that part of the address is left out.` : "");
}

function update(note = "") {
  ask("marginals", {}, (answer) => {
    graph.showBars(answer.probs, evidence);
    say(answer.error ? `${sentence(answer.error)} Click a finding to clear it.` : note);
    $("chance").textContent = !evidence.size ? "None yet." : answer.error ? "" : `Its probability is ${chanceText(answer.logEvidence)}.`;
    $("findings").replaceChildren(...[...evidence].map(([node, state]) =>
      make("button", `${nodes[node].name} = ${nodes[node].states[state]} ✕`, () => toggle(node, state))));
    showExplanation();
    showRanking();
    showPath();
  });
}

function showExplanation() {
  ask("explanation", $("explain").checked && {}, (answer) => {
    graph.showStates(answer?.states);
    $("explanation").textContent = !answer ? "" : answer.error ? sentence(answer.error)
      : `Its states are marked. Given the evidence, its probability is ${chanceText(answer.logChance)}.`;
  });
}

function showRanking() {
  ask("next", $("target").value && { target: $("target").value }, (answer) => {
    if (answer?.error) return $("ranking").replaceChildren(make("p", sentence(answer.error)));
    $("ranking").replaceChildren(...(answer ?? []).slice(0, 5).map(({ node, share }) => {
      const item = make("li");
      item.append(make("button", nodes[node].name, () => graph.find(node)), `removes ${percent(share)} of the doubt`);
      return item;
    }));
  });
}

function showPath() {
  const [from, to] = [$("from").value, $("to").value];
  ask("path", from && to && from !== to && { from, to }, (answer) => {
    graph.showPath(answer?.path ?? []);
    $("reason").textContent = answer?.reason ?? answer?.error ?? "";
  });
}

function showTable(node) {
  ask("table", { node }, (answer) => {
    $("table-title").textContent = `Table of ${nodes[node].title || nodes[node].name}`;
    if (answer.error) return $("tables").replaceChildren(make("p", sentence(answer.error)));
    $("tables").replaceChildren(...answer.map(({ head, rows, more }) => {
      const table = make("table");
      table.insertRow().append(...head.map((label) => make("th", label)));
      for (const row of more ? [...rows, [`and ${more} more rows`]] : rows) {
        table.insertRow().append(...row.map((cell) => make("td", typeof cell === "number" ? +cell.toPrecision(4) : cell)));
      }
      return table;
    }));
  });
}

function search() {
  const text = $("search").value.trim().toLowerCase();
  const names = nodes.map(({ name }) => name.toLowerCase());
  const exact = names.indexOf(text);
  const node = exact >= 0 ? exact : nodes.findIndex(({ title }, i) => `${names[i]} ${title.toLowerCase()}`.includes(text));
  if (!text) return;
  if (node < 0) return say(`No node is called ${$("search").value}.`);
  graph.find(node);
  showTable(node);
}

function exportPicture() {
  const link = make("a");
  link.href = URL.createObjectURL(new Blob([graph.exported()], { type: "image/svg+xml" }));
  link.download = "network.svg";
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10000);
}

function onKey(event) {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const pan = event.shiftKey && { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] }[event.key];
  const zoom = { "+": 1.25, "=": 1.25, "-": 0.8 }[event.key];
  if (pan) graph.move(graph.x + pan[0], graph.y + pan[1]);
  else if (zoom) graph.zoom(zoom);
  else if (event.key === "/") $("search").focus();
  else return;
  event.preventDefault();
}

document.title = `${network.title} – sepset`;
$("title").textContent = network.title;
$("names").append(...nodes.map(({ name }) => new Option(name)));
for (const [id, show] of Object.entries({ target: showRanking, from: showPath, to: showPath })) {
  $(id).append(new Option("choose…", ""), ...nodes.map(({ name }, number) => new Option(name, number)));
  $(id).addEventListener("change", show);
}
$("explain").addEventListener("change", showExplanation);
$("search").addEventListener("keydown", (event) => event.key === "Enter" && search());
$("search").addEventListener("input", (event) => !event.inputType?.match(/^(insertText|delete)/) && search());
$("clear").addEventListener("click", () => { evidence.clear(); remember(); });
$("zoom-in").addEventListener("click", () => graph.zoom(1.25));
$("zoom-out").addEventListener("click", () => graph.zoom(0.8));
$("fit").addEventListener("click", () => graph.fit());
$("export").addEventListener("click", exportPicture);
window.addEventListener("keydown", onKey);
window.addEventListener("popstate", recall);
recall();
