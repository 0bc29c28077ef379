// The chat page. The server keeps the conversation; this tab keeps only its id and the unsent text.
import { keyFromLink, request } from "../web/page.js";
import { exchange, marked } from "./reply.js";

const POLL_MS = 500;
const key = keyFromLink();
const $ = (id) => document.getElementById(id);
const api = (path, body, method) => request(`api/${path}`, key, body, method);

let info;
// "New conversation" replaces this object, so that a late reply can tell that it is no longer wanted.
let chat = { id: sessionStorage.getItem("conversation"), busy: false };

function setId(id) {
  chat.id = id;
  if (id) sessionStorage.setItem("conversation", id);
  else sessionStorage.removeItem("conversation");
}

function setText(text) {
  $("text").value = text;
  refresh();
}

function refresh() {
  const text = $("text").value, length = [...text.trim()].length, limit = info.limits.max_message_chars;
  sessionStorage.setItem("draft", text);
  $("count").textContent = length > 0.8 * limit ? `${length}/${limit}` : "";
  $("count").classList.toggle("error", length > limit);
  $("send").ariaDisabled = chat.busy; // A button that is really disabled would drop the keyboard's focus.
  $("welcome").hidden = $("turns").childElementCount > 0;
  $("text").style.height = "auto";
  $("text").style.height = `${$("text").scrollHeight}px`;
}

// To the end, or to the start of the last exchange if that is too tall to show whole.
function showLast() {
  refresh();
  $("turns").lastElementChild?.scrollIntoView({ block: "start" });
}

function report(error) {
  if (error.status === 404) setId(null);
  $("problem").textContent = error.message + (error.status === 404 ? " Your next message starts a new one." : "");
}

// After a reload. A message that was sent before it may still be waiting for its reply.
async function restore() {
  const mine = chat;
  mine.busy = true;
  try {
    for (let shown = false; mine.id; shown = true) {
      const { turns, pending } = await api(`conversations/${mine.id}`);
      if (mine !== chat) return;
      if (!shown || !pending) {
        $("turns").replaceChildren(...[...turns, ...(pending ? [{ message: pending }] : [])].map(exchange));
        showLast();
      }
      if (!pending) break;
      await new Promise((resume) => setTimeout(resume, POLL_MS));
    }
  } catch (error) {
    if (mine === chat) report(error);
  }
  mine.busy = false;
  refresh();
}

async function send() {
  const mine = chat, message = $("text").value.trim();
  if (!message || mine.busy) return;
  const waiting = exchange({ message });
  mine.busy = true;
  $("problem").textContent = $("spoken").textContent = "";
  if (!mine.id) $("turns").replaceChildren(); // Those of a conversation that has ended.
  $("turns").append(waiting);
  setText("");
  showLast();
  try {
    if (!mine.id) {
      const { id } = await api("conversations", {});
      if (mine !== chat) return;
      setId(id);
    }
    const reply = await api(`conversations/${mine.id}/messages`, { text: message });
    if (mine !== chat) return;
    waiting.replaceWith(exchange({ message, reply }));
    $("spoken").textContent = reply.text;
  } catch (error) {
    if (mine !== chat) return;
    waiting.remove();
    setText([message, $("text").value].filter(Boolean).join("\n"));
    report(error);
  }
  mine.busy = false;
  showLast();
}

function startAgain() {
  if (chat.id) api(`conversations/${chat.id}`, undefined, "DELETE").catch(() => {}); // Or else it expires.
  chat = { busy: false };
  setId(null);
  $("turns").replaceChildren();
  $("problem").textContent = "";
  $("spoken").textContent = "New conversation.";
  refresh();
  $("text").focus();
}

function askForKey() {
  $("unlock").hidden = false;
  $("problem").textContent = key ? "That key is not right." : "";
  $("unlock").onsubmit = (event) => {
    event.preventDefault();
    location.hash = $("key").value.trim().split("#").at(-1);
  };
  $("key").focus();
}

function open() {
  const [heading, advice] = $("welcome").children;
  heading.textContent = info.documents ? "Ask about the documents" : "Say something to begin";
  advice.textContent = info.documents
    ? "Each reply shows the sentence that it came from. Check it against that: the model can be wrong."
    : "This server was started with no documents, so the model has no sources to draw on.";
  $("model").textContent = info.model;
  $("legend").append(...info.heads.map((head) => marked(head)));
  $("legend").hidden = !info.heads.length;
  $("composer").hidden = $("new").hidden = false;

  $("marked").checked = !sessionStorage.getItem("unmarked");
  $("marked").onchange = () => sessionStorage.setItem("unmarked", $("marked").checked ? "" : "yes");
  $("new").onclick = startAgain;
  $("text").oninput = refresh;
  $("text").onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    send();
  };
  $("composer").onsubmit = (event) => {
    event.preventDefault();
    $("text").focus();
    send();
  };
  setText(sessionStorage.getItem("draft") ?? "");
  $("text").focus();
  restore();
}

try {
  info = await api("info");
  open();
} catch (error) {
  if (error.status === 401) askForKey();
  else $("problem").textContent = error.message;
}
