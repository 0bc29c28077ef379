// One exchange as it is shown: the message, and the reply with what it was made from.
import { el } from "../web/page.js";

const HEADS = { vocabulary: "the model", dialogue: "the dialogue", knowledge: "the source", triples: "a triple" };
const TRIPLES_IN_VIEW = 3;

const origin = (head) => HEADS[head] ?? head;

// Each head has its own line under the words as well as its own colour: see chat.css.
export function marked(head, text = origin(head)) {
  const node = el("span", { className: "origin", title: `From ${origin(head)}` }, text);
  node.dataset.head = head;
  return node;
}

// Neighbouring words from one head, joined. None, if the words are not the reply's.
function phrases(reply) {
  const runs = [];
  for (const [text, head] of reply.token_origins) {
    if (runs.at(-1)?.head === head) runs.at(-1).text += text;
    else runs.push({ text, head });
  }
  return runs.map((run) => run.text).join("") === reply.text ? runs : [];
}

function words(reply, runs) {
  if (!reply.text) return [el("i", { className: "quiet" }, "The model said nothing.")];
  if (!runs.length) return [reply.text];
  return runs.flatMap(({ text, head }) => [text.match(/^\s*/)[0], marked(head, text.trimStart())]);
}

// Sentences from one place stand together, over one caption.
function sources(list) {
  const places = new Map();
  for (const each of list) {
    const place = JSON.stringify([each.title, each.source]);
    places.set(place, [...(places.get(place) ?? []), each]);
  }
  return [...places.values()].map((sentences) => {
    const { title, source } = sentences[0];
    const caption = [title && el("b", {}, title), source && el("cite", {}, source)].filter(Boolean);
    const quotes = sentences.map(({ text }) => el("blockquote", {}, text));
    return el("figure", {}, quotes, caption.length > 0 && el("figcaption", {}, caption));
  });
}

// Those whose tail the reply copied come first.
function ranked(list, runs) {
  const spaced = (text) => ` ${text.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, " ").trim()} `;
  const copied = spaced(runs.filter((run) => run.head === "triples").map((run) => run.text).join(" "));
  const used = ([, , tail]) => copied.includes(spaced(tail));
  return [...list.filter(used), ...list.filter((each) => !used(each))];
}

function triples(list) {
  const chip = ([head, relation, tail]) => el("li", {}, head, " ", el("i", {}, relation), " ", tail);
  return el("ul", { className: "triples" }, list.map(chip));
}

const row = (name, ...content) => el("div", {}, el("dt", {}, name), el("dd", {}, content.flat()));

const folded = (summary, ...content) => el("details", {}, el("summary", {}, summary), content.flat());

function grounds(reply, runs) {
  const all = ranked(reply.triples, runs), rest = all.slice(TRIPLES_IN_VIEW);
  const unused = reply.selected_knowledge.filter((text) => !reply.sources.some((each) => each.text === text));
  const rows = [
    reply.sources.length + unused.length > 0 && row(reply.sources.length > 1 ? "Sources" : "Source",
      sources(reply.sources),
      unused.length > 0 && folded(`${unused.length} read but not used`, sources(unused.map((text) => ({ text }))))),
    all.length > 0 && row("Triples", triples(all.slice(0, TRIPLES_IN_VIEW)),
      rest.length > 0 && folded(`${rest.length} more`, triples(rest))),
  ].filter(Boolean);
  const spelled = runs.map(({ text, head }) => `“${text.trim()}” from ${origin(head)}.`).join(" ");
  return [rows.length > 0 && el("dl", {}, rows), spelled && el("p", { className: "unseen" }, `Origins: ${spelled}`)];
}

function answer(reply) {
  const runs = phrases(reply);
  return [
    el("p", { className: "said" }, words(reply, runs)),
    reply.cut_off && el("p", { className: "quiet" }, "Cut off at the length limit."),
    ...grounds(reply, runs),
  ];
}

// With no reply, it shows that one is coming.
export function exchange({ message, reply }) {
  const speaker = (name) => el("h2", { className: "unseen" }, name);
  const dots = () => el("p", { className: "dots", role: "img", ariaLabel: "Writing" }, el("i"), el("i"), el("i"));
  return el("li", {},
    speaker("You"), el("p", { className: "message" }, message),
    speaker("The model"), el("div", { className: "reply" }, reply ? answer(reply) : dots()));
}
